package connect

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"remit/internal/lazy"
	"remit/internal/lists"
)

// A tomlDocument is a TOML file that is edited by splicing its text, since an encoder would lose the
// comments and the layout. Its methods take dotted keys, as TOML writes them.
//
// Patterns only suggest where to splice, since a comment or a string can fool
// them. A splice counts if the decoder then finds the wanted change and no other.
type tomlDocument struct {
	*document
	// original is the text before any splice, whose lines an error names.
	original string
}

// A splice replaces the bytes from start to end. The zero splice changes nothing.
type splice struct {
	start, end int
	text       string
}

// Patterns for what follows a name, which may be in quotes, and for a value.
const (
	afterHeader = `["']?[ \t]*\][^\r\n]*`
	afterKey    = `["']?[ \t]*=[ \t]*`
	tomlString  = `(?s:""".*?"""|'''.*?''')|"(?:\\.|[^"\\])*"|'[^']*'`
	tomlValue   = `^(?:` + tomlString + `|\[(?:` + tomlString + `|#.*|[^\]])*\]|[\w.+-]*)`
)

func tomlEdit(file string, change func(tomlDocument)) edit {
	return edit{file, func(d *document) {
		_, err := decodeTOML(d.body)
		if err == nil {
			change(tomlDocument{d, d.body})
			return
		}
		line := 1
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = e.Position()
		}
		d.refuse(line, "not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}}
}

func decodeTOML(text string) (map[string]any, error) {
	root := map[string]any{}
	err := toml.Unmarshal([]byte(text), &root)
	return root, err
}

var keyName = lazy.Regexp(`"[^"]*"|[^.]+`)

// splitKey returns the names of a dotted key, with any quotes.
func splitKey(key string) []string { return keyName().FindAllString(key, -1) }

func unquote(name string) string { return strings.Trim(name, `"`) }

// lookUp decodes the file into root. It also returns the table in root that holds key, and key's name
// in that table. Missing tables are created in root, but not in the file.
func (d tomlDocument) lookUp(key string) (root, table map[string]any, name string) {
	root, _ = decodeTOML(d.body) // The text stays valid.
	table = root
	names := lists.Map(splitKey(key), unquote)
	for _, name := range names[:len(names)-1] {
		if _, ok := table[name].(map[string]any); !ok {
			table[name] = map[string]any{}
		}
		table = table[name].(map[string]any)
	}
	return root, table, names[len(names)-1]
}

// get returns the value of key, or nil.
func (d tomlDocument) get(key string) any {
	_, table, name := d.lookUp(key)
	return table[name]
}

// set gives a key a value, and leaves it as it is written if it has that value.
func (d tomlDocument) set(key string, value literal) {
	d.setDefault(key, value)
	splices := []splice{{}}
	for _, at := range d.after(key, afterKey) {
		old := regexp.MustCompile(tomlValue).FindString(d.body[at:])
		splices = append(splices, splice{at, at + len(old), string(value)})
	}
	d.apply(key, decodeLiteral(value), splices)
}

// texts returns the strings of a list.
func (d tomlDocument) texts(key string) []string {
	items, _ := d.get(key).([]any)
	return lists.Map(items, func(item any) string { return fmt.Sprint(item) })
}

// remove deletes a key, with the comment on its line.
func (d tomlDocument) remove(key string) {
	splices := []splice{{}}
	for _, at := range d.after(key, afterKey) {
		rest := regexp.MustCompile(tomlValue + `.*\n?`).FindString(d.body[at:])
		splices = append(splices, splice{strings.LastIndex(d.body[:at], "\n") + 1, at + len(rest), ""})
	}
	d.apply(key, nil, splices)
}

// include adds to a list those of items that it lacks.
func (d tomlDocument) include(key string, items []string) {
	d.setDefault(key, texts(items...))
	have, ok := d.get(key).([]any)
	if !ok {
		d.refuse(d.lineOf(key), "%s must be a list", key)
	}
	present := func(item string) bool { return slices.Contains(have, any(item)) }
	missing := texts(slices.DeleteFunc(slices.Clone(items), present)...)
	splices := []splice{{}}
	for _, at := range d.after(key, afterKey+`\[`) {
		// At the front, they need no care for a final comma or comment.
		splices = append(splices, splice{at, at, strings.Trim(string(missing), "[]") + ", "})
	}
	d.apply(key, append(decodeLiteral(missing).([]any), have...), splices)
}

// setDefault adds a missing key: at the end of the file if it can stand there,
// and else first in the innermost table that can take it.
func (d tomlDocument) setDefault(key string, value literal) {
	if d.get(key) != nil {
		return
	}
	names, nl, end := splitKey(key), d.newline(), len(d.body)
	last := len(names) - 1
	pair := func(depth int) string { return strings.Join(names[depth:], ".") + " = " + string(value) }
	gap := ""
	for d.body != "" && !strings.HasSuffix(d.body+gap, nl+nl) {
		gap += nl
	}
	header := "[" + strings.Join(names[:last], ".") + "]"
	splices := []splice{{end, end, pair(last) + nl}, {end, end, gap + header + nl + pair(last) + nl}}
	for depth := last; depth > 0; depth-- {
		for _, at := range d.after(names[depth-1], afterHeader) {
			splices = append(splices, splice{at, at, nl + pair(depth)})
		}
		for _, at := range d.after(names[depth-1], afterKey+`\{`) {
			splices = append(splices, splice{at, at, pair(depth)}, splice{at, at, " " + pair(depth) + ","})
		}
	}
	// The top of the file comes last, since a #:schema comment must stay there.
	if first := regexp.MustCompile(`(?m)^[^#\n]*=[^\r\n]*`).FindStringIndex(d.body); first != nil {
		splices = append(splices, splice{first[1], first[1], nl + pair(0)})
	}
	d.apply(key, decodeLiteral(value), append(splices, splice{0, 0, pair(0) + nl}))
}

// apply makes the first of the splices that gives key the value, and changes nothing else.
// The value nil stands for no such key.
func (d tomlDocument) apply(key string, value any, splices []splice) {
	want, table, name := d.lookUp(key)
	table[name] = value
	if value == nil {
		delete(table, name)
	}
	for _, s := range splices {
		edited := d.body[:s.start] + s.text + d.body[s.end:]
		// They are compared as text, since NaN does not equal itself.
		if got, err := decodeTOML(edited); err == nil && fmt.Sprintf("%#v", got) == fmt.Sprintf("%#v", want) {
			d.body = edited
			return
		}
	}
	d.refuse(d.lineOf(key), "%s cannot be set", key)
}

// after returns the offset of the end of each match of key's last name followed by pattern.
func (d tomlDocument) after(key, pattern string) []int {
	names := splitKey(key)
	last := unquote(names[len(names)-1])
	matches := regexp.MustCompile(regexp.QuoteMeta(last)+pattern).FindAllStringIndex(d.body, -1)
	return lists.Map(matches, func(match []int) int { return match[1] })
}

// lineOf returns the line that the names of key lead to, as far as the file has them.
func (d tomlDocument) lineOf(key string) int {
	at := 0
	for _, name := range splitKey(key) {
		at += max(0, strings.Index(d.original[at:], unquote(name)))
	}
	return lineAt(d.original, at)
}

func decodeLiteral(value literal) any {
	root, _ := decodeTOML("value = " + string(value)) // Every literal is valid.
	return root["value"]
}
