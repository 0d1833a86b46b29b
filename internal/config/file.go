package config

import (
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"remit/internal/fault"
)

const (
	maxFileSize = 1 << 20
	// maxKeys keeps errors quick: the TOML library's search for repeated
	// keys takes quadratic time.
	maxKeys = 12_000
	// formatVersion is the newest value of a file's "version" key.
	formatVersion = 1
)

// decodeFile overlays *into, which holds the defaults, with the TOML file at
// path if there is one. See [decoder] for how a type declares a file.
// The place it returns is for reporting what the caller finds wrong.
func decodeFile[File any](path string, into *File) (place, error) {
	text, err := readConfig(path)
	if err != nil {
		return place{}, err
	}
	return decodeText(path, text, into, nil)
}

// decodeText is [decodeFile] for the text of the file. See [decoder] for skip.
func decodeText[File any](path, text string, into *File, skip func(error)) (place, error) {
	document := []byte(text)
	lines, keys := outlineOf(document)
	if keys > maxKeys {
		return place{}, fault.New(fault.TooLarge, "%s has %d keys, more than the limit of %d", path, keys, maxKeys).
			WithHint("check that this is the right file")
	}
	var table map[string]any
	if err := toml.Unmarshal(document, &table); err != nil {
		return place{}, syntaxError(path, text, err)
	}
	root := place{file: path, outline: lines}
	// A newer file's unknown keys are not its real problem.
	if version, ok := table["version"].(int64); ok && version > formatVersion {
		return place{}, root.key("version").errorf("version %d is newer than this Remit, which reads version %d", version, formatVersion).
			WithHint("upgrade Remit")
	}
	d := decoder{file: reflect.TypeFor[File](), skip: skip}
	return root, d.decode(reflect.ValueOf(into).Elem(), table, root)
}

// readConfig returns the text of a config file, or none if it is missing.
func readConfig(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Falling back on the defaults would drop the owner's limits unseen.
		if target, err := os.Readlink(path); err == nil {
			return "", fault.New(fault.InvalidConfig, "%s links to %s, which does not exist", path, target).
				WithHint("repair or remove the link")
		}
		return "", nil
	case err == nil && !info.Mode().IsRegular():
		return "", fault.New(fault.InvalidConfig, "%s is not a regular file", path).
			WithHint("remove it, or replace it with a TOML file")
	}
	text, err := ReadTextFile(path, maxFileSize)
	if err != nil && !fault.Is(err, fault.TooLarge) {
		return "", fault.New(fault.InvalidConfig, "%w", err).WithHint("%s", fault.From(err).Hint)
	}
	return text, err
}

func syntaxError(path, text string, err error) error {
	at := place{file: path, outline: &outline{line: 1}}
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		at.line, _ = e.Position()
	}
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	lines := strings.Split(text, "\n")
	return at.errorf("not valid TOML: %s", cause).WithHint("%s", syntaxHint(cause, lines[min(at.line, len(lines))-1]))
}

func syntaxHint(cause, line string) string {
	switch {
	case strings.Contains(cause, "already"):
		return "give each key and [table] once; every check begins with its own [[checks]], every task with [[tasks]]"
	case strings.HasPrefix(line, "<<<<<<<"):
		return "resolve the merge conflict in this file"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown code fence"
	case strings.ContainsAny(line, "“”‘’„"):
		return `replace the typographic quotes with straight ones (")`
	case strings.ContainsAny(line, "\u00A0\u200B\u3000\uFEFF"):
		return "this line holds an invisible or non-breaking space; type it again"
	case strings.Contains(cause, "escape"):
		return "put text that holds backslashes in 'single quotes'"
	}
	return `write key = value, with text in "quotes", lists in [brackets], and true or false in lower case`
}
