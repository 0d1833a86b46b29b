package store

import (
	"encoding/json"
	"strconv"
	"strings"
)

// A where collects the conditions of a query. Conditions that would select everything are left out, so that
// SQLite can use its indexes.
type where struct {
	terms []string
	args  []any
}

func (w *where) add(term string, args ...any) {
	w.terms, w.args = append(w.terms, term), append(w.args, args...)
}

// among is the SQL for a list of values that is passed as one argument: see [arrayOf].
const among = "(SELECT value FROM json_each(?))"

func arrayOf[T ~string](values []T) string {
	array, _ := json.Marshal(values) // Strings always encode.
	return string(array)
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
