package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
)

// The database has a line for each turn and for each forgotten session. Lines
// are only ever appended, so that turns may share it.
const (
	turnLine   = "turn "
	forgetLine = "forget "
)

// openSession starts or resumes the session, and counts this turn.
func (t *turn) openSession() error {
	t.N = 1
	if t.Session == "" {
		t.Session = fmt.Sprintf("ses_%016x", rand.Uint64())
		return t.note(turnLine)
	}
	data, err := os.ReadFile(t.Database)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.N += strings.Count(string(data), turnLine+t.Session+"\n")
	if t.N == 1 || strings.Contains(string(data), forgetLine+t.Session+"\n") {
		fmt.Fprintln(os.Stderr, "\x1b[91m\x1b[1mError: \x1b[0mSession not found")
		return exitStatus(1)
	}
	return t.note(turnLine)
}

func (t turn) note(kind string) error {
	f, err := os.OpenFile(t.Database, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(kind + t.Session + "\n")
	return errors.Join(err, f.Close())
}
