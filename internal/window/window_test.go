package window

import (
	"errors"
	"io"
	"testing"
)

func TestAWriterKeepsItsStretchAndRefusesTheRest(t *testing.T) {
	for _, tt := range []struct {
		w    Writer
		want string
		cut  bool
	}{
		{Writer{Size: 6}, "abcdef", false},
		{Writer{Size: 5}, "abcde", true},
		{Writer{Skip: 2, Size: 2}, "cd", true},
		{Writer{Skip: 4, Size: 9}, "ef", false},
		{Writer{Skip: 9, Size: 1}, "", false},
	} {
		_, first := io.WriteString(&tt.w, "abc")
		_, second := io.WriteString(&tt.w, "def")
		refused := errors.Is(errors.Join(first, second), ErrFull)
		if string(tt.w.Kept) != tt.want || tt.w.Cut != tt.cut || refused != tt.cut {
			t.Errorf("got %q, cut %t, refused %t; want %q, %t", tt.w.Kept, tt.w.Cut, refused, tt.want, tt.cut)
		}
	}
}
