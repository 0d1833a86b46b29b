package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lists"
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
		const newer = "version %d is newer than this Remit, which reads version %d"
		return place{}, root.key("version").errorf(newer, version, formatVersion).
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

// A decoder fills the struct that declares a file. The TOML library's decoder would word its errors in terms of Go's
// types, and give few of them a line number.
//
// A key's field has a toml tag with its key and a doc tag with one sentence.
// It is a bool, a number above zero, text, a list, a table or a map of tables.
// Text is limited by an enum tag, or parsed as its type demands. A table
// whose type has an UnmarshalText method may be written as text too.
type decoder struct {
	file reflect.Type
	// skip, if set, takes the error of each faulty key, which then counts as
	// left empty. Otherwise the first error ends the decoding.
	skip func(error)
}

func (d decoder) decode(dst reflect.Value, value any, at place) error {
	if text, ok := value.(string); ok {
		parsed, err := parseText(dst, text)
		if err != nil {
			return at.wrap(err)
		}
		if parsed {
			return nil
		}
	}
	switch dst.Kind() {
	case reflect.Slice:
		return d.list(dst, value, at)
	case reflect.Struct, reflect.Map:
		if table, ok := value.(map[string]any); ok {
			return d.table(dst, table, at)
		}
	case reflect.Int, reflect.Float64:
		return decodeNumber(dst, value, at)
	case reflect.Bool:
		if b, ok := value.(bool); ok {
			dst.SetBool(b)
			return nil
		}
	default:
	}
	return mismatch(dst.Type(), value, at)
}

// parseText stores text in dst, and reports whether dst takes text at all.
func parseText(dst reflect.Value, text string) (ok bool, err error) {
	switch p := dst.Addr().Interface().(type) {
	case *contract.Pattern:
		*p, err = contract.ParsePattern(text)
	case *contract.Command:
		*p, err = contract.ParseCommand(text)
	case *contract.Duration:
		*p, err = contract.ParseDuration(text)
	case *contract.Lane:
		*p, err = contract.ParseLane(text)
	case encoding.TextUnmarshaler:
		err = p.UnmarshalText([]byte(text))
	default:
		if dst.Kind() != reflect.String {
			return false, nil
		}
		dst.SetString(strings.TrimSpace(text))
	}
	return true, err
}

func decodeNumber(dst reflect.Value, value any, at place) error {
	var n float64
	switch value := value.(type) {
	case int64:
		n = float64(value)
	case float64:
		n = value
	default:
		return mismatch(dst.Type(), value, at)
	}
	switch {
	case !(n > 0 && n <= math.MaxInt32):
		return at.errorf("%s must be above zero and at most %d, not %v", at.name, math.MaxInt32, value).
			WithHint("there is no value for unlimited; leave the key out to get its default")
	case dst.CanFloat():
		dst.SetFloat(n)
	case n == math.Trunc(n):
		dst.SetInt(int64(n))
	default:
		return mismatch(dst.Type(), value, at)
	}
	return nil
}

func (d decoder) list(dst reflect.Value, value any, at place) error {
	var items []any
	switch value := value.(type) {
	case []any:
		items = value
	case string, map[string]any:
		items = []any{value}
	default:
		return mismatch(dst.Type(), value, at)
	}
	if len(items) > contract.MaxPatterns {
		err := at.errorf("%s has %d entries, more than the limit of %d", at.name, len(items), contract.MaxPatterns)
		err.Code = fault.TooLarge
		return err.WithHint("shorten the list")
	}
	dst.SetZero()
	dst.Grow(len(items))
	dst.SetLen(len(items))
	for i, item := range items {
		dst.Index(i).Set(initial(dst.Type().Elem()))
		if err := d.decode(dst.Index(i), item, at.item(i)); err != nil {
			dst.SetZero()
			return err
		}
	}
	return nil
}

// initial returns the value that an entry of a list has before it is decoded.
func initial(t reflect.Type) reflect.Value {
	value := reflect.New(t)
	if table, ok := value.Interface().(interface{ setDefaults() }); ok {
		table.setDefaults()
	}
	return value.Elem()
}

// table decodes in the file's order, so that the first mistake is reported.
func (d decoder) table(dst reflect.Value, table map[string]any, at place) error {
	set := d.field
	if dst.Kind() == reflect.Map {
		dst.Set(reflect.MakeMap(dst.Type()))
		set = d.entry
	}
	inOrder := func(a, b string) int { return cmp.Or(at.keys[a].line-at.keys[b].line, cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(table), inOrder) {
		if err := set(dst, key, table[key], at); err != nil {
			if d.skip == nil {
				return err
			}
			d.skip(err)
		}
	}
	return nil
}

func (d decoder) entry(dst reflect.Value, key string, value any, table place) error {
	entry := reflect.New(dst.Type().Elem()).Elem()
	if err := d.decode(entry, value, table.key(key)); err != nil {
		return err
	}
	dst.SetMapIndex(reflect.ValueOf(key), entry)
	return nil
}

func (d decoder) field(dst reflect.Value, key string, value any, table place) error {
	fields := keyFields(dst.Type())
	i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return keyOf(f) == key })
	if i < 0 {
		return d.unknownKey(lists.Map(fields, keyOf), key, table.key(key))
	}
	dst = dst.FieldByIndex(fields[i].Index)
	if enum, ok := fields[i].Tag.Lookup("enum"); ok {
		return decodeEnum(dst, strings.Split(enum, ","), value, table.key(key))
	}
	return d.decode(dst, value, table.key(key))
}

func keyOf(field reflect.StructField) string { return field.Tag.Get("toml") }

// keyFields returns those fields of a table that declare a key.
func keyFields(table reflect.Type) []reflect.StructField {
	return lists.Filter(slices.Collect(table.Fields()), func(f reflect.StructField) bool { return keyOf(f) != "" })
}

func decodeEnum(dst reflect.Value, choices []string, value any, at place) error {
	text, _ := value.(string)
	choice := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(choices, choice) {
		return at.errorf("%s cannot be %s", at.name, describe(value)).
			WithHint(`write one of "%s"`, strings.Join(choices, `", "`))
	}
	dst.SetString(choice)
	return nil
}

func mismatch(want reflect.Type, value any, at place) error {
	kind, hint := "text", "put one value in quotes"
	switch want.Kind() {
	case reflect.Bool:
		kind, hint = "true or false", "write true or false without quotes"
	case reflect.Int:
		kind, hint = "a whole number", "write digits without quotes, such as 5"
	case reflect.Float64:
		kind, hint = "a number", "write digits without quotes or a unit, such as 2.5"
	case reflect.Slice:
		kind, hint = "a list", `write ["one", "two"]`
		if want.Elem().Kind() == reflect.Int {
			hint = "write [1, 2]"
		}
	case reflect.Struct:
		kind, hint = "a table", fmt.Sprintf("write its keys on the lines below [%s]", at.name)
		if table, _, nested := strings.Cut(at.name, "."); nested {
			hint = fmt.Sprintf("write its keys on the lines below [%s.NAME]", table)
		}
	case reflect.Map:
		kind, hint = "named tables", fmt.Sprintf("begin each with [%s.NAME]", at.name)
	default:
	}
	if want == reflect.TypeFor[contract.Duration]() {
		kind, hint = "a duration", `write a number and a unit in quotes, such as "90s" or "45m"`
	}
	return at.errorf("%s takes %s, not %s", at.name, kind, describe(value)).WithHint("%s", hint)
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%.40q", value)
	case bool, int64, float64:
		return fmt.Sprint(value)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return "a date or a time"
}

// unknownKey explains a key that is not among those of its table, by the
// likeliest mistake: the wrong table, the wrong file, or a typo.
func (d decoder) unknownKey(known []string, key string, at place) error {
	unknown := at.errorf("unknown key %.60q", at.name)
	distance := func(name string) int { return levenshtein.ComputeDistance(strings.ToLower(key), name) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	where := func(file reflect.Type) string {
		const top = "at the top level (a plain key goes above the first [table])"
		return strings.Join(tablesWith(file, key, top, ""), " or ")
	}
	switch project, user := reflect.TypeFor[projectFile](), reflect.TypeFor[User](); {
	case where(d.file) != "" && distance(nearest) == 1:
		return unknown.WithHint("did you mean %q? %s belongs %s", nearest, key, where(d.file))
	case where(d.file) != "":
		return unknown.WithHint("%s belongs %s", key, where(d.file))
	case d.file == project && where(user) != "":
		return at.errorf("a repository cannot set %q", key).
			WithHint("%s belongs in your own config.toml, %s", key, where(user))
	case d.file == user && where(project) != "" && distance(nearest) > 1:
		return unknown.WithHint("%s belongs in a repository's %s, %s", key, ProjectFile, where(project))
	case distance(nearest) <= 2:
		return unknown.WithHint("did you mean %q?", nearest)
	}
	return unknown.WithHint("the nearest known key is %q; the keys here are %s", nearest, strings.Join(known, ", "))
}

// tablesWith describes each place where key is allowed, in table or in the tables within it. here describes table
// itself, and prefix is its dotted name with a final dot.
func tablesWith(table reflect.Type, key, here, prefix string) (places []string) {
	for _, field := range keyFields(table) {
		if keyOf(field) == key {
			places = slices.Insert(places, 0, here)
		}
		switch t, path := field.Type, prefix+keyOf(field); {
		case t.Kind() == reflect.Struct:
			places = append(places, tablesWith(t, key, "under ["+path+"]", path+".")...)
		case t.Kind() == reflect.Map:
			places = append(places, tablesWith(t.Elem(), key, "under ["+path+".NAME]", path+".NAME.")...)
		case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
			places = append(places, tablesWith(t.Elem(), key, "under [["+path+"]]", path+".")...)
		}
	}
	return places
}
