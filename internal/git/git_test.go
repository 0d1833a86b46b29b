package git

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/change"
)

func newStore(t *testing.T) Store {
	t.Helper()
	s := OpenStore(filepath.Join(t.TempDir(), "store"))
	if err := s.Create(); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestValidPath(t *testing.T) {
	for path, want := range map[change.Path]bool{
		"a/b": true, ".github/x": true, "a.git": true, "...": true, "\xff": true,
		"": false, "/a": false, "a/": false, "a/../b": false, "./a": false,
		".git": false, "a/.GIT/b": false, ".git .": false, "GIT~1": false, ".g\u200cit": false,
	} {
		if got := ValidPath(path); got != want {
			t.Errorf("ValidPath(%q) = %t, want %t", path, got, want)
		}
	}
}

func TestEditAgreesWithGitAndWritesNoRef(t *testing.T) {
	s := newStore(t)
	var id ID
	tree, err := s.Edit(t.Context(), EmptyTree, func(e *Editor) (err error) {
		id, err = e.Write("d/\"a\n", Executable, 5, strings.NewReader("hello, and more"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.Lookup(t.Context(), tree, "d/\"a\n"); err != nil || got != (Object{Executable, id}) {
		t.Errorf("Lookup = %v, %v; want an executable %s", got, err, id)
	}
	if got, err := s.Edit(t.Context(), tree, func(e *Editor) error { return e.Set("d", Object{}) }); got != EmptyTree {
		t.Errorf("Edit = %s, %v; want the empty tree", got, err)
	}
	if refs, err := os.ReadDir(filepath.Join(s.dir, "refs")); err != nil || len(refs) > 0 {
		t.Errorf("refs = %v, %v; want none", refs, err)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	s := newStore(t)
	missing := Object{Regular, ID(strings.Repeat("1", 40))}

	_, err := s.Edit(t.Context(), EmptyTree, func(e *Editor) error {
		_, err := e.Write("a", Regular, 5, strings.NewReader("cut"))
		return err
	})
	if !errors.Is(err, io.EOF) {
		t.Errorf("short content: got %v, want EOF", err)
	}
	_, err = s.Edit(t.Context(), EmptyTree, func(e *Editor) error { return e.Set("a", missing) })
	if e, ok := errors.AsType[*Error](err); !ok || !strings.Contains(e.Stderr, string(missing.ID)) {
		t.Errorf("edit with a missing blob: got %v, want git's words", err)
	}
	if err := s.ReadBlobs(t.Context(), []Entry{{"a", missing}}, nil); !errors.Is(err, ErrMissing) {
		t.Errorf("read of a missing blob: got %v, want ErrMissing", err)
	}
}
