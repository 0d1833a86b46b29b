package batch

import (
	"math/big"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/api"
	"remit/internal/contract"
)

// MaxOverlaps is the most overlaps that a plan lists.
const MaxOverlaps = 100

// maxComparisons bounds the pairs of patterns that are compared in one batch.
const maxComparisons = 5_000_000

// wildcards are the characters that can make a glob more than its spelling.
const wildcards = `*?[]{}\`

// overlaps lists the pairs of tasks that overlap, and reports whether it gave
// up before it had seen all.
func overlaps(tasks []Task, g graph) (found []api.Overlap, more bool) {
	found = []api.Overlap{}
	ancestors := make([]big.Int, len(tasks))
	comparisons := 0
	for n, i := range g.order {
		for _, parent := range g.parents[i] {
			ancestors[i].Or(&ancestors[i], &ancestors[parent]).SetBit(&ancestors[i], parent, 1)
		}
		for _, earlier := range g.order[:n] {
			a, b := &tasks[earlier], &tasks[i]
			sameCode := a.Lane == contract.Coding && b.Lane == contract.Coding && a.Repo == b.Repo && a.Repo != ""
			if !sameCode || ancestors[i].Bit(earlier) == 1 {
				continue
			}
			comparisons += len(a.Scope) * len(b.Scope)
			if comparisons > maxComparisons {
				return found, true
			}
			if patterns, ok := shared(a.Scope, b.Scope); ok {
				if len(found) == MaxOverlaps {
					return found, true
				}
				found = append(found, api.Overlap{Repo: a.Repo, Tasks: [2]string{a.ID, b.ID}, Patterns: patterns})
			}
		}
	}
	return found, false
}

// everything is the scope of a task that names none.
var everything = contract.Patterns{"**"}

// shared returns the first patterns of two scopes that may cover the same path.
func shared(a, b contract.Patterns) (_ [2]contract.Pattern, ok bool) {
	if len(a) == 0 {
		a = everything
	}
	if len(b) == 0 {
		b = everything
	}
	for _, p := range a {
		for _, q := range b {
			if pathsMeet(string(p), string(q)) {
				return [2]contract.Pattern{p, q}, true
			}
		}
	}
	return [2]contract.Pattern{}, false
}

// pathsMeet reports whether two globs may cover the same path. If in doubt, it reports true.
func pathsMeet(p, q string) bool {
	// A glob that ends first names a directory, and covers all below it.
	for p != "" && q != "" {
		pName, pRest, _ := strings.Cut(p, "/")
		qName, qRest, _ := strings.Cut(q, "/")
		if spansDirectories(pName) || spansDirectories(qName) {
			pLast, qLast := path.Base(p), path.Base(q)
			return !namesFileType(pLast) || !namesFileType(qLast) || namesMeet(pLast, qLast)
		}
		if !namesMeet(pName, qName) {
			return false
		}
		p, q = pRest, qRest
	}
	return true
}

// spansDirectories reports whether name is ** or the start of {a/b,c}.
func spansDirectories(name string) bool {
	return strings.Contains(name, "**") || strings.Count(name, "{") > strings.Count(name, "}")
}

// namesFileType reports whether name is like *.go, and so means no directory.
func namesFileType(name string) bool {
	return strings.HasPrefix(name, "*") && path.Ext(name) != "" && strings.Count(name, "{") == strings.Count(name, "}")
}

// namesMeet is [pathsMeet] for one element of a path.
func namesMeet(p, q string) bool {
	pFirst, qFirst := strings.IndexAny(p, wildcards), strings.IndexAny(q, wildcards)
	switch {
	case p == q:
		return true
	case pFirst < 0 && qFirst < 0:
		return false
	case pFirst < 0:
		return doublestar.MatchUnvalidated(q, p)
	case qFirst < 0:
		return doublestar.MatchUnvalidated(p, q)
	}
	pHead, pTail := p[:pFirst], p[strings.LastIndexAny(p, wildcards)+1:]
	qHead, qTail := q[:qFirst], q[strings.LastIndexAny(q, wildcards)+1:]
	return (strings.HasPrefix(pHead, qHead) || strings.HasPrefix(qHead, pHead)) &&
		(strings.HasSuffix(pTail, qTail) || strings.HasSuffix(qTail, pTail))
}
