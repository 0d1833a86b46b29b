package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"remit/internal/fault"
)

// A place is where a value stands in a TOML file. The place of a value that
// the file leaves out has the line of the nearest table around it.
type place struct {
	file string
	name string // the dotted key
	*outline
}

func (p place) key(name string) place {
	if inner := p.keys[name]; inner != nil {
		p.outline = inner
	}
	p.name = strings.TrimPrefix(p.name+"."+name, ".")
	return p
}

func (p place) item(i int) place {
	if i < len(p.items) {
		p.outline = p.items[i]
	}
	return p
}

func (p place) errorf(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidConfig, "%s:%w", p.file, lineError{p.line, fmt.Sprintf(format, args...)})
}

// A lineError is the cause within every error that a [place] makes.
type lineError struct {
	line  int
	cause string
}

func (e lineError) Error() string { return fmt.Sprintf("%d: %s", e.line, e.cause) }

// wrap adds p's file and line to a parser's error about the value, and keeps the error's hint.
func (p place) wrap(err error) error {
	e := fault.From(err)
	return p.errorf("%s: %s", p.name, e.Message).WithHint("%s", e.Hint)
}

// An outline holds the lines of a value and of the values within it,
// which the TOML library's decoder does not keep.
type outline struct {
	line  int
	keys  map[string]*outline
	items []*outline
}

// outlineOf traces a document up to its first syntax error, and counts its keys.
func outlineOf(document []byte) (root *outline, keys int) {
	var t tracer
	for i, b := range document {
		if b == '\n' {
			t.newlines = append(t.newlines, uint32(i))
		}
	}
	root = &outline{line: 1}
	table := root
	var parser unstable.Parser
	for parser.Reset(document); parser.NextExpression(); {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table:
			table, _ = t.descend(root, node)
		case unstable.ArrayTable:
			list, line := t.descend(root, node)
			table = &outline{line: line}
			list.items = append(list.items, table)
		default:
			t.keyValue(table, node)
		}
	}
	return root, t.keys
}

// A tracer builds an outline from the TOML parser's nodes.
type tracer struct {
	newlines []uint32
	keys     int
}

func (t *tracer) line(node *unstable.Node) int {
	before, _ := slices.BinarySearch(t.newlines, node.Raw.Offset)
	return before + 1
}

// descend follows the dotted key of node from o, and gives that key's line.
func (t *tracer) descend(o *outline, node *unstable.Node) (_ *outline, line int) {
	for parts := node.Key(); parts.Next(); {
		if n := len(o.items); n > 0 {
			o = o.items[n-1]
		}
		if o.keys == nil {
			o.keys = map[string]*outline{}
		}
		name := string(parts.Node().Data)
		line = t.line(parts.Node())
		if o.keys[name] == nil {
			o.keys[name] = &outline{line: line}
			t.keys++
		}
		o = o.keys[name]
	}
	return o, line
}

func (t *tracer) keyValue(table *outline, node *unstable.Node) {
	o, _ := t.descend(table, node)
	t.value(o, node.Value())
}

func (t *tracer) value(o *outline, node *unstable.Node) {
	for children := node.Children(); children.Next(); {
		child := children.Node()
		if node.Kind == unstable.InlineTable {
			t.keyValue(o, child)
			continue
		}
		// The parser gives a nested array no position.
		item := &outline{line: max(o.line, t.line(child))}
		o.items = append(o.items, item)
		t.value(item, child)
	}
}
