package rust

import (
	"slices"
	"strings"

	"remit/internal/lists"
)

// graft returns the text of source's code with donor's tests.
// Each test follows the code that it followed in donor, since a macro is seen only below its definition.
func graft(source, donor block) string {
	code := lists.Filter(source.items, func(it item) bool { return !it.test })
	// added[i] goes before code[i], and twins[i] is the body that code[i] has in donor.
	added, twins := make([]string, len(code)+1), make([]block, len(code))
	unmatched := map[key][]int{}
	for i, it := range code {
		unmatched[it.key] = append(unmatched[it.key], i)
	}
	ownTests, donorTests := testKeys(source), testKeys(donor)
	donorCode, lastCode := map[key]bool{}, -1
	for i, it := range donor.items {
		if !it.test {
			donorCode[it.key], lastCode = true, i
		}
	}

	at := 0
	for i, it := range donor.items {
		if i > lastCode {
			at = len(code)
		}
		switch same := unmatched[it.key]; {
		case !it.test && len(same) > 0:
			at = same[0] + 1
			unmatched[it.key] = same[1:]
			if it.body != nil {
				twins[same[0]] = *it.body
			}
		case !it.test && it.isUnique() && ownTests[it.key] && !donorTests[it.key]:
			// Source compiles this item only for tests, so its version was dropped with them. Donor's
			// tests may need it.
			added[at] += onNewLine(it.text)
		case !it.test:
			added[len(code)] += onNewLine(testsAlone(it))
		case len(same) == 0 || donorCode[it.key] || !code[same[0]].isUnique():
			added[at] += onNewLine(it.text)
		case it.key.is("mod"):
			// Source has this test module as ordinary code, and donor's replaces it. Of any other such
			// item, source's stays.
			it.text = onNewLine(it.text)
			code[same[0]] = it
		}
	}

	var out strings.Builder
	out.WriteString(source.head.text)
	for i, it := range code {
		out.WriteString(added[i])
		if it.body == nil || it.test {
			out.WriteString(it.text)
		} else {
			out.WriteString(it.opening.text + graft(*it.body, twins[i]) + "}")
		}
	}
	return out.String() + added[len(code)] + source.tail.text
}

// isUnique reports whether Rust forbids a second item with the same key. An item under a cfg may have
// a counterpart under another.
func (it item) isUnique() bool {
	ofTrait := it.key.is("impl") && strings.Contains(string(it.key), " for ")
	return !it.conditional && (ofTrait || it.key.is("use") || slices.ContainsFunc(named, it.key.is))
}

func testKeys(b block) map[key]bool {
	keys := map[key]bool{}
	for _, it := range b.items {
		keys[it.key] = keys[it.key] || it.test
	}
	return keys
}

// testsAlone returns a module or an impl with only its tests and its imports, or "" if it has no tests.
func testsAlone(it item) string {
	if it.body == nil || !it.holdsTest() {
		return ""
	}
	imports := lists.Filter(it.body.items, func(inner item) bool { return inner.key.is("use") })
	return it.opening.text + graft(block{head: it.body.head, items: imports}, *it.body) + "\n}"
}

func (it item) holdsTest() bool {
	return it.test || it.body != nil && slices.ContainsFunc(it.body.items, item.holdsTest)
}

// onNewLine starts text on a new line, so that it cannot become part of a line comment before it.
func onNewLine(text string) string {
	if text == "" || strings.HasPrefix(text, "\n") || strings.HasPrefix(text, "\r\n") {
		return text
	}
	return "\n" + text
}
