package rust

import (
	"slices"
	"strings"

	"remit/internal/lists"
)

// A block is the content of a file, of an inline module or of an impl.
type block struct {
	// head has the block's inner attributes and inner documentation. tail is what follows its last item.
	head, tail span
	items      []item
	// test is set if an inner attribute makes the whole block a test.
	test bool
}

// A span is a run of tokens. Its text includes the white space before the first.
type span struct {
	text   string
	tokens []token
}

// An item is a declaration, with the comments and attributes before it.
type item struct {
	span
	// key is the same for two versions of one item.
	key key
	// test is set if it is compiled only for tests, and conditional if it has any cfg.
	test, conditional bool
	// body is set for an inline module or an impl. opening is then all of the item up to and including
	// its first brace.
	body    *block
	opening span
}

// A key is what an item declares, such as "fn add".
type key string

func (k key) is(keyword string) bool { return strings.HasPrefix(string(k), keyword+" ") }

// A parser reads items from tokens.
type parser struct {
	source string
	tokens []token
	// closers maps the index of each opening bracket to that of its closing one. Other tokens map to themselves.
	closers []int
}

// maxDepth bounds the modules within modules, and the predicates within predicates, that are looked into.
const maxDepth = 32

var closerOf = map[string]string{"(": ")", "[": "]", "{": "}"}

func parse(source string) block {
	p := parser{source: source, tokens: scan(source)}
	p.closers = make([]int, len(p.tokens))
	var open []int
	for i, t := range p.tokens {
		p.closers[i] = i
		if last := len(open) - 1; closerOf[t.text] != "" {
			open = append(open, i)
		} else if last >= 0 && t.text == closerOf[p.tokens[open[last]].text] {
			p.closers[open[last]] = i
			open = open[:last]
		}
	}
	b := p.block(0, len(p.tokens), 0)
	if b.test {
		whole := span{source, p.tokens}
		return block{items: []item{{span: whole, test: true}}}
	}
	b.tail.text += source[p.offset(len(p.tokens)):]
	return b
}

// offset returns where the token before the i'th ends.
func (p parser) offset(i int) int {
	if i == 0 {
		return 0
	}
	return p.tokens[i-1].end
}

func (p parser) span(from, to int) span {
	return span{p.source[p.offset(from):p.offset(to)], p.tokens[from:to]}
}

// at reports whether the tokens from the i'th on have these texts.
func (p parser) at(i int, texts ...string) bool {
	have := p.tokens[i:min(i+len(texts), len(p.tokens))]
	return slices.EqualFunc(have, texts, func(t token, text string) bool { return t.text == text })
}

// next returns the index after the i'th token, or after the brackets that it opens.
func (p parser) next(i int) int { return p.closers[i] + 1 }

func (p parser) block(from, to, depth int) (b block) {
	start := from
	for i := from; i < to && (p.tokens[i].isComment() || p.at(i, "#", "!", "[")); i = p.next(i) {
		if p.at(i, "#") {
			i += 2
			b.test = b.test || p.marksTest(i)
			start = p.next(i)
		} else if p.tokens[i].isInnerDoc() {
			start = i + 1
		}
	}
	b.head = p.span(from, start)
	for slices.ContainsFunc(p.tokens[start:to], func(t token) bool { return !t.isComment() }) {
		it := p.item(start, to, depth)
		b.items = append(b.items, it)
		start += len(it.tokens)
	}
	b.tail = p.span(start, to)
	return b
}

// item reads the item that starts at from.
func (p parser) item(from, to, depth int) (it item) {
	i := from
	for ; i < to && (p.tokens[i].isComment() || p.at(i, "#", "[")); i = p.next(i) {
		if p.at(i, "#") {
			i++
			it.test = it.test || p.marksTest(i)
			it.conditional = it.conditional || p.at(i+1, "cfg")
		}
	}
	last := p.lastOf(i, to)
	if last == to {
		it.span = p.span(from, to)
		return it
	}
	it.span, it.key = p.span(from, p.next(last)), p.key(i, last)
	if closer := p.closers[last]; closer > last && depth < maxDepth && (it.key.is("mod") || it.key.is("impl")) {
		body := p.block(last+1, closer, depth+1)
		body.tail.text += strings.TrimSuffix(p.span(closer, closer+1).text, p.tokens[closer].text)
		it.body, it.opening = &body, p.span(from, last+1)
		it.test = it.test || body.test
	}
	return it
}

// lastOf returns the index of the semicolon, or of the opening of the braces, that ends a declaration.
func (p parser) lastOf(from, to int) int {
	// After the keywords below, braces enclose a list or an expression, and only a semicolon ends the
	// item. Braces among a type's arguments do not end it either: a ">" or a "," follows them.
	needsSemicolon := false
	for i := from; i < to; i = p.next(i) {
		switch p.tokens[i].text {
		case "use", "static", "const", "type":
			needsSemicolon = needsSemicolon || p.keyword(from, to) == i
		case ";":
			return i
		case "{":
			if !needsSemicolon && !p.at(p.next(i), ">") && !p.at(p.next(i), ",") {
				return i
			}
		}
	}
	return to
}

var qualifiers = []string{"pub", "(", "default", "async", "unsafe", "extern"}

// keyword returns the index of the word that says what kind of item is declared.
func (p parser) keyword(from, to int) int {
	i := from
	for ; i < to; i = p.next(i) {
		text := p.tokens[i].text
		constFn := text == "const" && i+2 < to && !p.at(i+2, ":")
		if !constFn && !slices.Contains(qualifiers, text) && !strings.HasPrefix(text, `"`) {
			break
		}
	}
	return i
}

var named = []string{"fn", "mod", "struct", "enum", "union", "trait", "type", "const", "static"}

// key returns an item's kind and name or, if it has no name, all that stands before its end.
func (p parser) key(from, last int) key {
	words := textsOf(p.tokens[p.keyword(from, last):last])
	words = lists.Filter(words, func(word string) bool { return word != "mut" })
	if len(words) > 2 && slices.Contains(named, words[0]) && words[1] != "_" {
		words = words[:2]
	}
	return key(strings.Join(words, " "))
}

func textsOf(tokens []token) []string {
	return lists.Map(tokens, func(t token) string { return t.text })
}

// testAttributes are the last words of the attributes that make a test of a function.
var testAttributes = []string{"test", "bench", "rstest", "test_case"}

// marksTest reports whether the attribute whose bracket is the i'th token has its item compiled only for tests.
func (p parser) marksTest(i int) bool {
	if p.at(i, "[", "cfg", "(") {
		return p.needsTest(i+3, 0)
	}
	for i+2 < len(p.tokens) && p.at(i+2, ":", ":") {
		i += 3
	}
	return i+1 < len(p.tokens) && slices.Contains(testAttributes, p.tokens[i+1].text)
}

// needsTest reports whether the predicate at the i'th token can hold only in a build for tests:
// https://doc.rust-lang.org/reference/conditional-compilation.html
func (p parser) needsTest(i, depth int) bool {
	all := p.at(i, "all", "(")
	if !all && !p.at(i, "any", "(") || depth == maxDepth {
		return p.at(i, "test") && !p.at(i+1, "=")
	}
	var needs []bool
	for j, first := i+2, true; j < p.closers[i+1]; j = p.next(j) {
		if p.tokens[j].isComment() {
			continue
		}
		if first {
			needs = append(needs, p.needsTest(j, depth+1))
		}
		first = p.at(j, ",")
	}
	return slices.Contains(needs, true) && (all || !slices.Contains(needs, false))
}
