package evidence

// Proved says in a line what the tests have shown about the latest snapshot, or is empty before any check has run.
func (c Case) Proved() string { return "" }
