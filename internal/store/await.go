package store

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"time"
)

// A Pace says how often [Store.Await] looks.
type Pace struct {
	// Gap is the least time between two looks, however busy the store is.
	Gap time.Duration
	// Idle is the most, for what time alone changes.
	Idle time.Duration
}

// Await calls look until it is done or fails, or ctx ends: at once, and then
// after each transaction by any process, as far as pace allows.
func (s *Store) Await(ctx context.Context, pace Pace, look func() (done bool, err error)) error {
	bell := s.hang(filepath.Join(s.watchers(), rand.Text()))
	defer bell.Close()
	for {
		looked := time.Now()
		if done, err := look(); done || err != nil {
			return err
		}
		if err := bell.Wait(ctx, pace.Idle); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pace.Gap - time.Since(looked)):
		}
	}
}
