// Package window keeps a bounded stretch of a stream.
package window

import "errors"

// ErrFull tells whoever writes to a [Writer] that the rest of the stream is not needed.
var ErrFull = errors.New("it is too long")

// A Writer drops the first Skip bytes, keeps the next Size, and refuses more.
type Writer struct {
	Skip int64
	Size int
	Kept []byte
	// Cut is true once it has refused something.
	Cut bool
}

func (w *Writer) Write(p []byte) (int, error) {
	from := int(min(w.Skip, int64(len(p))))
	to := min(len(p), from+w.Size-len(w.Kept))
	w.Skip -= int64(from)
	w.Kept = append(w.Kept, p[from:to]...)
	if to < len(p) {
		w.Cut = true
		return to, ErrFull
	}
	return to, nil
}
