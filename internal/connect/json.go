package connect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A jsonDocument is a JSON or JSONC file that is being edited in place.
type jsonDocument struct {
	source
	// step is one level of indentation.
	step string
	// err is the first value that had the wrong type.
	err error
}

var firstIndent = regexp.MustCompile(`\n([ \t]+)"`)

func jsonEdit(path string, change func(root object)) edit {
	return edit{path, func(src source) (string, error) {
		if strings.TrimSpace(src.body) == "" {
			src.body = "{}" + src.newline()
		}
		// The parser needs a newline after a final comment.
		root, err := hujson.Parse([]byte(src.body + "\n"))
		if err != nil {
			var line, column int
			_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // Its errors have no fields.
			_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
			return "", src.refuse(min(max(line, 1), src.lineAt(len(src.body))), "not valid JSON: %s", cause)
		}
		d := &jsonDocument{source: src, step: "  "}
		if match := firstIndent.FindStringSubmatch(src.body); match != nil {
			d.step = match[1]
		}
		change(layout{doc: d}.asObject(&root, "the file"))
		return strings.TrimSuffix(root.String(), "\n"), d.err
	}}
}

// A layout is how a container places what is added to it.
type layout struct {
	doc *jsonDocument
	// indent is that of the line on which the container begins.
	indent string
}

func (l layout) inner() layout { return layout{l.doc, l.indent + l.doc.step} }

// asObject returns v, or if that is of another type notes the error and returns a stand-in.
func (l layout) asObject(v *hujson.Value, what string) object {
	o, ok := v.Value.(*hujson.Object)
	if !ok {
		l.doc.err = cmp.Or(l.doc.err, l.doc.refuse(l.doc.lineAt(v.StartOffset), "%s must be an object", what))
		o = &hujson.Object{}
	}
	return object{l, o}
}

// makeRoom returns the space before and after a new last item. Last is the
// item that was last, if any, and closing the space before the closing bracket.
func (l layout) makeRoom(last *hujson.Value, closing *hujson.Extra) (before, after hujson.Extra) {
	// A comment stays on the line of the item that it follows.
	comments := bytes.TrimRight(*closing, " \t\r\n")
	before = slices.Concat(comments, []byte(l.doc.newline()+l.inner().indent))
	*closing = hujson.Extra(l.doc.newline() + l.indent)
	if last != nil && last.AfterExtra != nil {
		after = hujson.Extra{} // This keeps a trailing comma.
	}
	return before, after
}

func (v literal) parse() hujson.Value {
	value, _ := hujson.Parse([]byte(v)) // Every literal is valid.
	return value
}

// decode returns a value as a T, or the zero T if it is missing or is not one.
func decode[T string | []string](v *hujson.Value) (result T) {
	if v != nil {
		plain := v.Clone()
		plain.Standardize()
		if json.Unmarshal(plain.Pack(), &result) != nil {
			return *new(T)
		}
	}
	return result
}

// An object is one within a [jsonDocument]. Its methods create what is missing.
type object struct {
	layout
	node *hujson.Object
}

// index returns the position of a member, or -1. Of two with one name, the last counts.
func (o object) index(name string) int {
	for i, member := range slices.Backward(o.node.Members) {
		if decode[string](&member.Name) == name {
			return i
		}
	}
	return -1
}

func (o object) find(name string) *hujson.Value {
	if i := o.index(name); i >= 0 {
		return &o.node.Members[i].Value
	}
	return nil
}

func (o object) has(name string) bool { return o.index(name) >= 0 }

func (o object) hasObject(name string) bool { return o.has(name) && o.find(name).Value.Kind() == '{' }

func (o object) text(name string) string { return decode[string](o.find(name)) }

func (o object) texts(name string) []string { return decode[[]string](o.find(name)) }

// set gives a member a value, and leaves it as it is written if it has that value.
func (o object) set(name string, value literal) {
	o.setDefault(name, value)
	have, want := o.find(name).Clone(), value.parse()
	have.Minimize()
	want.Minimize()
	if have.String() != want.String() {
		o.find(name).Value = value.parse().Value
	}
}

func (o object) setDefault(name string, value literal) {
	if o.has(name) {
		return
	}
	var last *hujson.Value
	if n := len(o.node.Members); n > 0 {
		last = &o.node.Members[n-1].Value
	}
	member := hujson.ObjectMember{Name: text(name).parse(), Value: (" " + value).parse()}
	member.Name.BeforeExtra, member.Value.AfterExtra = o.makeRoom(last, &o.node.AfterExtra)
	o.node.Members = append(o.node.Members, member)
}

// moveBehind makes a member come after another, if both exist.
func (o object) moveBehind(name, other string) {
	if i, j := o.index(name), o.index(other); 0 <= i && i < j {
		members := o.node.Members
		moved := members[i]
		copy(members[i:j], members[i+1:j+1])
		members[j] = moved
	}
}

func (o object) object(name string) object {
	o.setDefault(name, "{}")
	return o.inner().asObject(o.find(name), string(text(name)))
}

func (o object) list(name string) list {
	o.setDefault(name, "[]")
	v := o.find(name)
	array, ok := v.Value.(*hujson.Array)
	if !ok {
		o.doc.err = cmp.Or(o.doc.err, o.doc.refuse(o.doc.lineAt(v.StartOffset), "%q must be a list", name))
		array = &hujson.Array{}
	}
	return list{o.inner(), array}
}

// A list is an array within a [jsonDocument].
type list struct {
	layout
	node *hujson.Array
}

// objects returns those of the elements that are objects.
func (l list) objects() (objects []object) {
	for _, element := range l.node.Elements {
		if o, ok := element.Value.(*hujson.Object); ok {
			objects = append(objects, object{l.inner(), o})
		}
	}
	return objects
}

func (l list) addObject() object {
	var last *hujson.Value
	if n := len(l.node.Elements); n > 0 {
		last = &l.node.Elements[n-1]
	}
	added := &hujson.Object{}
	before, after := l.makeRoom(last, &l.node.AfterExtra)
	l.node.Elements = append(l.node.Elements, hujson.Value{BeforeExtra: before, Value: added, AfterExtra: after})
	return object{l.inner(), added}
}
