// Package lists has what the standard library's slices lacks.
package lists

import (
	"fmt"
	"slices"
	"strings"
)

// Map returns what f makes of each value. Nil stays nil.
func Map[T, U any](values []T, f func(T) U) []U {
	if values == nil {
		return nil
	}
	out := make([]U, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// Filter returns the values to keep, in a new slice.
func Filter[S ~[]T, T any](values S, keep func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(values), func(v T) bool { return !keep(v) })
}

// OrEmpty returns values, or an empty list for nil, so that its JSON is never null.
func OrEmpty[S ~[]T, T any](values S) S {
	if values == nil {
		return S{}
	}
	return values
}

// All reports whether holds is true of every value. It is true for an empty list.
func All[T any](values []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return !holds(v) })
}

// Brief joins the first few of items, and counts the rest.
func Brief(items []string) string { return BriefOf(items, len(items)) }

// BriefOf is like [Brief], where items is only the beginning of a list of length total.
func BriefOf(items []string, total int) string { return AtMost(5, items, total) }

// AtMost joins up to n of items, which begin a list of length total, and counts the rest.
func AtMost(n int, items []string, total int) string {
	shown := min(len(items), n)
	if total > shown {
		items = append(slices.Clone(items[:shown]), fmt.Sprintf("and %d more", total-shown))
	}
	return strings.Join(items, ", ")
}

// ParentsFirst returns the wanted values and their ancestors, each once, with every parent before its
// children. Otherwise it keeps the order of wanted. It leaves out any value that is not in all.
func ParentsFirst[T any, K comparable](wanted, all []T, key func(T) K, parents func(T) []K) (ordered []T) {
	unvisited := make(map[K]T, len(all))
	for _, v := range all {
		unvisited[key(v)] = v
	}
	var visit func(K)
	visit = func(k K) {
		v, ok := unvisited[k]
		if !ok {
			return
		}
		delete(unvisited, k)
		for _, parent := range parents(v) {
			visit(parent)
		}
		ordered = append(ordered, v)
	}
	for _, v := range wanted {
		visit(key(v))
	}
	return ordered
}
