package store

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func openAt(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), filepath.Join(dir, "remit.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func commit(t *testing.T, s *Store) {
	t.Helper()
	if err := s.Update(t.Context(), func(*Tx) error { return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestACommitElsewhereWakesAWaiter(t *testing.T) {
	for name, obstacle := range map[string]string{"by its FIFO": "", "where there can be none": "watchers"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			waiter, writer := openAt(t, dir), openAt(t, dir)
			if obstacle != "" {
				if err := os.WriteFile(filepath.Join(dir, obstacle), nil, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			looks := 0
			err := waiter.Await(ctx, Pace{Idle: time.Hour}, func() (bool, error) {
				// A commit during a look must not be missed.
				commit(t, writer)
				looks++
				return looks == 3, nil
			})
			if err != nil {
				t.Errorf("after %d looks: %v", looks, err)
			}
			if left, _ := os.ReadDir(waiter.watchers()); len(left) > 0 {
				t.Errorf("the waiter left %v", left)
			}
		})
	}
}

func TestACommitRemovesOnlyTheFIFOsOfTheDead(t *testing.T) {
	s := openAt(t, t.TempDir())
	defer s.listenAt(filepath.Join(s.watchers(), "live")).Close()
	if err := syscall.Mkfifo(filepath.Join(s.watchers(), "dead"), 0o600); err != nil {
		t.Fatal(err)
	}
	commit(t, s)
	if left, err := os.ReadDir(s.watchers()); err != nil || len(left) != 1 || left[0].Name() != "live" {
		t.Errorf("the FIFOs are %v (%v)", left, err)
	}
}
