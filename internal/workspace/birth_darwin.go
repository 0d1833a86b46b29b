package workspace

import "remit/internal/change"

// birth is never known here: setting a file's mtime back takes its birth time along.
func (*disk) birth(change.Path) (at int64, known bool) { return 0, false }
