package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

func TestFromKeepsAFault(t *testing.T) {
	want := New(Conflict, "no space left on device")
	if got := From(fmt.Errorf("apply: %w", want)); got != want {
		t.Errorf("got %#v", got)
	}
}

func TestFromClassifiesOtherErrors(t *testing.T) {
	write := func(errno syscall.Errno) error { return &fs.PathError{Op: "write", Path: "a", Err: errno} }
	for _, tt := range []struct {
		err  error
		code Code
		hint string
	}{
		{write(syscall.ENOSPC), Unavailable, "free some space"},
		{write(syscall.EDQUOT), Unavailable, "free some space"},
		{errors.New("git: fatal: No space left on device"), Unavailable, "free some space"},
		{errors.New("database or disk is full (13)"), Unavailable, "free some space"},
		{write(syscall.EACCES), Unavailable, "permissions"},
		{write(syscall.EROFS), Unavailable, "permissions"},
		{write(syscall.EIO), Internal, "remit doctor"},
	} {
		got := From(tt.err)
		if got.Code != tt.code || !strings.Contains(got.Hint, tt.hint) ||
			!strings.HasSuffix(got.Message, tt.err.Error()) || !errors.Is(got, tt.err) {
			t.Errorf("From(%q) = %#v", tt.err, got)
		}
	}
}

func TestFromKeepsTheRestOfAJoin(t *testing.T) {
	conflict, cleanup := New(Conflict, "a.txt differs").WithHint("merge it"), errors.New("cannot restore b.txt")
	for want, err := range map[string]error{
		"a.txt differs": fmt.Errorf("apply: %w", errors.Join(conflict, nil, conflict)),
		"a.txt differs; also: cannot restore b.txt": fmt.Errorf("apply: %w", errors.Join(cleanup, errors.Join(conflict))),
	} {
		got := From(err)
		if got.Code != Conflict || got.Hint != "merge it" || got.Message != want {
			t.Errorf("got %+v, want the conflict as %q", got, want)
		}
	}
	if conflict.Message != "a.txt differs" {
		t.Errorf("the original now says %q", conflict.Message)
	}
}
