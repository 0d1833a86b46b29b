package redact

import (
	"iter"
)

// An index finds any number of literals in one pass over a text.
type index struct {
	literals []string
	longest  int
	// filter rules out nearly every position before byHead is consulted.
	filter [1 << 16]bool
	byHead map[head][]string
}

// A head is the first three bytes of a literal.
type head uint32

const headLen = 3

func headOf[Text string | []byte](t Text) head { return head(t[0])<<16 | head(t[1])<<8 | head(t[2]) }

// hash is Knuth's multiplicative hash.
func (h head) hash() uint16 { return uint16(h * 2654435761 >> 16) }

// newIndex takes distinct literals of at least headLen bytes.
func newIndex(literals []string) *index {
	x := &index{literals: literals, byHead: map[head][]string{}}
	for _, literal := range literals {
		h := headOf(literal)
		x.filter[h.hash()] = true
		x.byHead[h] = append(x.byHead[h], literal)
		x.longest = max(x.longest, len(literal))
	}
	return x
}

// all yields each occurrence of a literal in text[from:] with its offset in
// text. Occurrences may overlap.
func (x *index) all(text []byte, from int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := x.candidate(text, from); i >= 0; i = x.candidate(text, i+1) {
			for _, literal := range x.byHead[headOf(text[i:])] {
				if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal && !yield(i, literal) {
					return
				}
			}
		}
	}
}

// candidate returns the next offset that passes the filter, or -1.
func (x *index) candidate(text []byte, from int) int {
	if len(text)-from < headLen {
		return -1
	}
	h := headOf(text[from:]) >> 8
	for i, b := range text[from+headLen-1:] {
		h = h&0xFFFF<<8 | head(b)
		if x.filter[h.hash()] {
			return from + i
		}
	}
	return -1
}
