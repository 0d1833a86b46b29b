package lint

import (
	"bytes"
	"strings"

	"remit/internal/change"
)

const (
	maxFound = 5
	maxText  = 120
	// maxRead bounds what is read of a file, from its start.
	maxRead = 1 << 20
)

// A Suppression switches a linter, or one of its rules, off for at least a whole file.
type Suppression struct {
	Path change.Path `json:"path"`
	Line int         `json:"line"`
	// Text is the start of that line.
	Text string `json:"text"`
}

// A mark is a suppression as it is found.
type mark struct {
	line int
	text string
	// under names the setting that it belongs to, if any.
	under string
}

// key identifies a mark, whatever its position, spacing and quoting.
func (m mark) key() string {
	return m.under + "\n" + layout.Replace(m.text)
}

var layout = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", ",", "", `"`, "", "'", "")

// Added returns the suppressions that a file has after an edit, and did not have before.
// before is nil for a new file.
func Added(p change.Path, before, after []byte) []Suppression {
	had := map[string]int{}
	for _, m := range marks(p, before) {
		had[m.key()]++
	}
	var added []Suppression
	for _, m := range marks(p, after) {
		switch {
		case had[m.key()] > 0:
			had[m.key()]--
		case before == nil && exempt().MatchString(m.text):
			// A new file may well be generated, or a generator.
		case len(added) < maxFound:
			added = append(added, Suppression{p, m.line, start(m.text)})
		}
	}
	return added
}

func marks(p change.Path, content []byte) []mark {
	content = content[:min(len(content), maxRead)]
	if bytes.IndexByte(content, 0) >= 0 {
		return nil
	}
	text := strings.TrimPrefix(string(content), "\ufeff")
	switch {
	case p.Named(ignoreFiles):
		return entries(text)
	case p.Named(settingsFiles):
		return settings(text, false)
	case p.Named(sharedFiles):
		return settings(text, true)
	}
	if l, ok := languageOf(p, text); ok {
		return l.marks(text)
	}
	return nil
}

func start(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	line = strings.TrimSpace(line)
	return strings.ToValidUTF8(line[:min(len(line), maxText)], "")
}
