package connect

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// A jsonDocument is a JSON or JSONC file. Its methods name a value by its JSON
// pointer (RFC 6901), and create the objects on the way to it.
type jsonDocument struct {
	*document
	root hujson.Value
	// step is one level of indentation.
	step string
}

func jsonEdit(file string, change func(*jsonDocument)) edit {
	return edit{file, func(doc *document) {
		if strings.TrimSpace(doc.body) == "" {
			doc.body = "{}" + doc.newline()
		}
		// The parser needs a newline after a final comment.
		root, err := hujson.Parse([]byte(doc.body + "\n"))
		if err != nil {
			var line int
			_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line) // Its errors have no fields.
			_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
			doc.refuse(min(max(line, 1), lineAt(doc.body, len(doc.body))), "not valid JSON: %s", cause)
			return
		}
		d := &jsonDocument{document: doc, root: root, step: "  "}
		if match := regexp.MustCompile(`\n([ \t]+)"`).FindStringSubmatch(doc.body); match != nil {
			d.step = match[1]
		}
		change(d)
		d.body = strings.TrimSuffix(d.root.String(), "\n")
	}}
}

// decode returns a value as a T, or the zero T if it is missing or is not one.
func decode[T bool | int | string | []string](d *jsonDocument, at string) (result T) {
	if v := d.find(at); v != nil {
		plain := v.Clone()
		plain.Standardize()
		if json.Unmarshal(plain.Pack(), &result) != nil {
			return *new(T)
		}
	}
	return result
}

func (d *jsonDocument) text(at string) string { return decode[string](d, at) }

// patch applies one operation of RFC 6902, and reports whether it could.
// It does nothing to a file that has been refused.
func (d *jsonDocument) patch(op, at string, value literal) bool {
	patch := fmt.Appendf(nil, `[{"op": %q, "path": %q, "value": %s}]`, op, at, value)
	return d.err == nil && d.root.Patch(patch) == nil
}

// set gives a member a value, and leaves it as it is written if it has that value.
func (d *jsonDocument) set(at string, value literal) {
	d.setDefault(at, value)
	if !d.patch("test", at, value) {
		d.patch("replace", at, value)
	}
}

func (d *jsonDocument) setDefault(at string, value literal) {
	if d.find(at) != nil {
		return
	}
	o := d.object(parent(at))
	before, after := d.spaceAround(at, o.AfterExtra)
	if d.patch("add", at, value) {
		added := &o.Members[len(o.Members)-1]
		added.Name.BeforeExtra, added.Value.BeforeExtra, o.AfterExtra = before, hujson.Extra(" "), after
	}
}

// find returns a value, or nil. It refuses the file if an object on the way has the name twice: a
// pointer leads to the first of the two, but a client obeys the last.
func (d *jsonDocument) find(at string) *hujson.Value {
	if at == "" {
		return &d.root
	}
	if v := d.find(parent(at)); v != nil && v.Value.Kind() == '{' {
		members, name := v.Value.(*hujson.Object).Members, path.Base(at)
		if i := index(members, name); index(members[i+1:], name) >= 0 {
			d.refuse(lineAt(d.body, members[i].Name.StartOffset), "%q is given twice", name)
		}
	}
	return d.root.Find(at)
}

func parent(at string) string { return at[:strings.LastIndex(at, "/")] }

func index(members []hujson.ObjectMember, name string) int {
	return slices.IndexFunc(members, func(m hujson.ObjectMember) bool {
		return m.Name.Value.(hujson.Literal).String() == name
	})
}

func (d *jsonDocument) object(at string) *hujson.Object {
	return container[hujson.Object](d, at, "{}", "an object")
}

func (d *jsonDocument) array(at string) *hujson.Array {
	return container[hujson.Array](d, at, "[]", "a list")
}

// items returns a pointer to each element of a list.
func (d *jsonDocument) items(list string) (pointers []string) {
	for i := range d.array(list).Elements {
		pointers = append(pointers, fmt.Sprint(list, "/", i))
	}
	return pointers
}

// container returns an object or a list, which begins as empty if it is missing.
// For a value of another kind it refuses the file, and returns a stand-in.
func container[T hujson.Object | hujson.Array](d *jsonDocument, at string, empty literal, kind string) *T {
	d.setDefault(at, empty)
	name := "the file"
	if at != "" {
		name = strconv.Quote(path.Base(at))
	}
	if v := d.find(at); v != nil {
		if c, ok := any(v.Value).(*T); ok {
			return c
		}
		d.refuse(lineAt(d.body, v.StartOffset), "%s must be %s", name, kind)
	}
	return new(T)
}

// add appends a value to a list, and returns a pointer to it.
func (d *jsonDocument) add(list string, value literal) string {
	a := d.array(list)
	at := fmt.Sprint(list, "/", len(a.Elements))
	before, after := d.spaceAround(at, a.AfterExtra)
	if d.patch("add", at, value) {
		a.Elements[len(a.Elements)-1].BeforeExtra, a.AfterExtra = before, after
	}
	return at
}

// include adds item to a list of strings, and reports whether it was missing.
func (d *jsonDocument) include(list, item string) (added bool) {
	if d.indexIn(list, item) >= 0 {
		return false
	}
	d.add(list, text(item))
	return true
}

// exclude takes item out of a list of strings, and reports whether it was there.
func (d *jsonDocument) exclude(list, item string) (removed bool) {
	// Once the item is gone its index is -1, and the patch fails.
	for d.find(list) != nil && d.patch("remove", fmt.Sprint(list, "/", d.indexIn(list, item)), "null") {
		removed = true
	}
	return removed
}

func (d *jsonDocument) indexIn(list, item string) int {
	return slices.IndexFunc(d.items(list), func(at string) bool { return d.text(at) == item })
}

// moveBehind makes one member of an object come after another, if both exist.
func (d *jsonDocument) moveBehind(at, name, other string) {
	members := d.object(at).Members
	if i, j := index(members, name), index(members, other); 0 <= i && i < j {
		copy(members[i:], slices.Concat(members[i+1:j+1], members[i:i+1]))
	}
}

// spaceAround returns the white space to put before and after a new last item. closing is what now
// stands before the closing bracket. hujson's Patch adds no space, and its Format would rewrite the
// whole file.
func (d *jsonDocument) spaceAround(at string, closing hujson.Extra) (before, after hujson.Extra) {
	margin := d.newline() + strings.Repeat(d.step, strings.Count(at, "/")-1)
	// A comment stays on the line of the item that it follows.
	comments := strings.TrimRight(string(closing), " \t\r\n")
	return hujson.Extra(comments + margin + d.step), hujson.Extra(margin)
}
