package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
)

func TestJSON(t *testing.T) {
	data, err := json.Marshal(New(NotFound, "no job %s: %w", "7k", io.EOF).WithHint("remit %s", "list"))
	if want := `{"code":"not_found","message":"no job 7k: EOF","hint":"remit list"}`; err != nil || string(data) != want {
		t.Errorf("got %s, %v; want %s", data, err, want)
	}
}

func TestNewWrapsEveryMarkedOperand(t *testing.T) {
	err := New(Internal, "%w, %w, %v", io.EOF, fs.ErrClosed, fs.ErrExist)
	for cause, want := range map[error]bool{io.EOF: true, fs.ErrClosed: true, fs.ErrExist: false} {
		if got := errors.Is(err, cause); got != want {
			t.Errorf("errors.Is(err, %q) = %t", cause, got)
		}
	}
}

func TestIs(t *testing.T) {
	notFound := New(NotFound, "gone")
	for _, tt := range []struct {
		name string
		err  error
		want bool
	}{
		{"itself", notFound, true},
		{"wrapped", fmt.Errorf("load: %w", notFound), true},
		{"given another code", New(Conflict, "%w", notFound), false},
		{"no fault", io.EOF, false},
		{"nil", nil, false},
	} {
		if got := Is(tt.err, NotFound); got != tt.want {
			t.Errorf("%s: got %t", tt.name, got)
		}
	}
}
