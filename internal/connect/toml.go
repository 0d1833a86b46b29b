package connect

import (
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A key is the path of a value from the root of a TOML document.
type key []string

func (k key) within(table key) bool {
	return len(k) > len(table) && slices.Equal(k[:len(table)], table)
}

// String needs no quotes for the keys that Remit writes.
func (k key) String() string { return strings.Join(k, ".") }

// A tomlDocument is a TOML file that is edited by splicing its text, which no
// encoder would keep as it is.
type tomlDocument struct {
	source
	entries []tomlEntry
	tables  []tomlTable
	// err is the first reason why an edit could not be made.
	err error
}

// A tomlEntry is a key with a value, which lies between two offsets.
type tomlEntry struct {
	key        key
	start, end int
	// table indexes the table whose text holds the entry.
	table int
	// texts holds the value if it is a string, and the strings of a list.
	texts []string
	kind  unstable.Kind
}

// A tomlTable is the root, a table with a header, or an inline one.
type tomlTable struct {
	key    key
	inline bool
	// end is the offset after the last entry, or else after the header or the brace.
	end int
}

func tomlEdit(path string, change func(*tomlDocument)) edit {
	return edit{path, func(src source) (string, error) {
		d := &tomlDocument{source: src}
		if line, cause := invalidTOML(src.body); cause != "" {
			return "", src.refuse(line, "not valid TOML: %s", cause)
		}
		d.index()
		change(d)
		return d.body, d.err
	}}
}

func invalidTOML(text string) (line int, cause string) {
	err := toml.Unmarshal([]byte(text), new(map[string]any))
	if err == nil {
		return 0, ""
	}
	line = 1
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = e.Position()
	}
	return line, strings.TrimPrefix(err.Error(), "toml: ")
}

// index finds the tables and entries of the text, which is valid.
func (d *tomlDocument) index() {
	d.entries, d.tables = nil, []tomlTable{{}}
	var parser unstable.Parser
	parser.Reset([]byte(d.body))
	for current := 0; parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			d.indexEntry(node, current)
		} else {
			path, end := keyOf(node)
			current, d.tables = len(d.tables), append(d.tables, tomlTable{key: path, end: end})
		}
	}
}

func (d *tomlDocument) indexEntry(node *unstable.Node, table int) {
	path, keyEnd := keyOf(node)
	value := node.Value()
	e := tomlEntry{key: slices.Concat(d.tables[table].key, path), table: table, kind: value.Kind, end: int(node.Raw.Offset + node.Raw.Length)}
	e.start = len(d.body) - len(strings.TrimLeft(d.body[keyEnd:], " \t="))
	own := len(d.tables)
	if value.Kind == unstable.InlineTable {
		d.tables = append(d.tables, tomlTable{key: e.key, inline: true, end: e.start + 1})
	}
	if value.Kind == unstable.String {
		e.texts = []string{string(value.Data)}
	}
	for children := value.Children(); children.Next(); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			d.indexEntry(child, own)
		} else if child.Kind == unstable.String {
			e.texts = append(e.texts, string(child.Data))
		}
	}
	d.entries = append(d.entries, e)
	d.tables[table].end = e.end
}

func keyOf(node *unstable.Node) (path key, end int) {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		path, end = append(path, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return path, end
}

func (d *tomlDocument) find(k key) (tomlEntry, bool) {
	if i := slices.IndexFunc(d.entries, func(e tomlEntry) bool { return slices.Equal(e.key, k) }); i >= 0 {
		return d.entries[i], true
	}
	return tomlEntry{}, false
}

func (d *tomlDocument) texts(k key) []string {
	e, _ := d.find(k)
	return e.texts
}

func (d *tomlDocument) text(k key) string {
	if e, _ := d.find(k); e.kind == unstable.String {
		return e.texts[0]
	}
	return ""
}

// set gives a key a value, and leaves a string as it is written if it has that value.
func (d *tomlDocument) set(k key, value literal) {
	if e, ok := d.find(k); !ok {
		d.add(k, value)
	} else if text(d.text(k)) != value {
		d.splice(k, e.start, e.end, string(value))
	}
}

func (d *tomlDocument) setDefault(k key, value literal) {
	if _, ok := d.find(k); !ok {
		d.add(k, value)
	}
}

// include adds to a list those of items that it lacks.
func (d *tomlDocument) include(k key, items []string) {
	e, ok := d.find(k)
	missing := slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(e.texts, item) })
	switch {
	case !ok:
		d.add(k, texts(items...))
	case e.kind != unstable.Array:
		d.fail(d.refuse(d.lineAt(e.start), "%s must be a list", k))
	case len(missing) > 0:
		// At the front, they need no care for a final comma or comment.
		d.splice(k, e.start, e.start+1, strings.TrimSuffix(string(texts(missing...)), "]")+", ")
	}
}

// add puts a new key into the innermost table that can take it.
func (d *tomlDocument) add(k key, value literal) {
	at, parent := 0, k[:len(k)-1]
	for i, table := range d.tables {
		if k.within(table.key) && len(table.key) > len(d.tables[at].key) {
			at = i
		}
	}
	table, nl := d.tables[at], d.newline()
	pair := k[len(table.key):].String() + " = " + string(value)
	// A table that dotted keys have defined cannot get a header.
	dotted := slices.ContainsFunc(d.entries, func(e tomlEntry) bool { return e.table == at && e.key.within(parent) })
	switch all := d.body; {
	case table.inline && all[table.end-1] == '{':
		d.splice(k, table.end, table.end, pair)
	case table.inline:
		d.splice(k, table.end, table.end, ", "+pair)
	case len(table.key) < len(parent) && !dotted:
		gap := ""
		for all != "" && !strings.HasSuffix(all+gap, nl+nl) {
			gap += nl
		}
		d.splice(k, len(all), len(all), gap+"["+parent.String()+"]"+nl+k[len(parent)]+" = "+string(value)+nl)
	case table.end == 0:
		d.splice(k, 0, 0, pair+nl)
	default:
		end := table.end + strings.IndexAny(all[table.end:]+"\n", "\r\n")
		d.splice(k, end, end, nl+pair)
	}
}

// splice replaces part of the text for the sake of k, if the result is valid.
func (d *tomlDocument) splice(k key, start, end int, with string) {
	edited := d.body[:start] + with + d.body[end:]
	if _, cause := invalidTOML(edited); cause != "" {
		for _, e := range d.entries {
			if k.within(e.key) {
				start = e.start
			}
		}
		d.fail(d.refuse(d.lineAt(start), "%s cannot be set: %s", k, cause))
		return
	}
	d.body = edited
	d.index()
}

func (d *tomlDocument) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}
