package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAWriteThatSucceedsReplacesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	for _, c := range []struct {
		text, want string
		err        error
	}{{"one", "one", nil}, {"two", "one", io.ErrShortWrite}, {"three", "three", nil}} {
		err := Write(path, func(w io.Writer) error {
			_, err := io.WriteString(w, c.text)
			return errors.Join(err, c.err)
		})
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(filepath.Dir(path))
		if !errors.Is(err, c.err) || string(got) != c.want || len(entries) != 1 {
			t.Errorf("writing %q gave %v, and left %q among %v", c.text, err, got, entries)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v (%v), want mode 0600", info, err)
	}
}
