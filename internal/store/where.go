package store

import (
	"strconv"
	"strings"
)

// A where collects the conditions of a query. Leaving out those that select
// everything lets SQLite use its indexes.
type where struct {
	terms []string
	args  []any
}

func (w *where) add(term string, args ...any) {
	w.terms, w.args = append(w.terms, term), append(w.args, args...)
}

// equal requires a column to have a value, unless that is empty.
func (w *where) equal(column, value string) {
	if value != "" {
		w.add(column+" = ?", value)
	}
}

// newest returns the clauses that select the newest rows; all if limit is 0.
func (w *where) newest(limit int) string {
	var clauses string
	if len(w.terms) > 0 {
		clauses = " WHERE " + strings.Join(w.terms, " AND ")
	}
	clauses += " ORDER BY seq DESC"
	if limit > 0 {
		clauses += " LIMIT " + strconv.Itoa(limit)
	}
	return clauses
}
