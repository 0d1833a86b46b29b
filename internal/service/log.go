package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"remit/internal/api"
)

// OpenLog returns the log of a job, which grows while the job is active.
func (s *Service) OpenLog(ctx context.Context, ref string) (*Log, api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return nil, api.Job{}, err
	}
	v, err := view(ctx, h, j)
	return &Log{path: h.Ledger(j.ID).LogPath()}, v, err
}

// A Log is a position in a job's log.
type Log struct {
	path   string
	offset int64
}

// WriteTo writes what has been logged since the last call.
func (l *Log) WriteTo(w io.Writer) (int64, error) {
	f, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("read the log: %w", err)
	}
	defer f.Close()
	if _, err := f.Seek(l.offset, io.SeekStart); err != nil {
		return 0, fmt.Errorf("read the log: %w", err)
	}
	n, err := io.Copy(w, f)
	l.offset += n
	return n, err
}

// Skip moves past all that has been logged so far.
func (l *Log) Skip() { l.SkipAllBut(0) }

// SkipAllBut moves on to the last n bytes, and reports whether that left any out.
func (l *Log) SkipAllBut(n int64) bool {
	info, err := os.Stat(l.path)
	if err != nil || info.Size()-n <= l.offset {
		return false
	}
	l.offset = info.Size() - n
	return true
}
