package git

import (
	"bytes"
	"errors"
	"fmt"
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
	remove := func(e *Editor) error { e.Set("d", Object{}); return nil }
	if got, err := s.Edit(t.Context(), tree, remove); got != EmptyTree {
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
	_, err = s.Edit(t.Context(), EmptyTree, func(e *Editor) error { e.Set("a", missing); return nil })
	if e, ok := errors.AsType[*Error](err); !ok || !strings.Contains(e.Stderr, string(missing.ID)) {
		t.Errorf("edit with a missing blob: got %v, want git's words", err)
	}
	if err := s.ReadBlobs(t.Context(), []Entry{{"a", missing}}, nil); !errors.Is(err, ErrMissing) {
		t.Errorf("read of a missing blob: got %v, want ErrMissing", err)
	}
}

func TestBulkWritesAPackThatGitVerifies(t *testing.T) {
	s := newStore(t)
	want := map[ID]string{}
	var entries []Entry
	// The sizes are at the edges of an object's header and of a stored block.
	sizes := []int{0, 15, 16, 2047, 2048, 65535, 65536, 300_000}
	err := s.AddBulk(len(sizes), func(b *Bulk) error {
		for _, size := range sizes {
			id, err := b.Add(strings.NewReader(strings.Repeat("x", size+1)), int64(size))
			if err != nil {
				return err
			}
			want[id], entries = strings.Repeat("x", size), append(entries, Entry{Object: Object{Regular, id}})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.output(t.Context(), nil, "fsck", "--strict", "--full"); err != nil {
		t.Error(err)
	}
	err = s.ReadBlobs(t.Context(), entries, func(e Entry, _ int64, content io.Reader) error {
		var got strings.Builder
		if _, err := io.Copy(&got, content); err != nil || got.String() != want[e.ID] {
			return fmt.Errorf("a blob of %d bytes came back with %d (%w)", len(want[e.ID]), got.Len(), err)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAFailedBulkLeavesNothing(t *testing.T) {
	s := newStore(t)
	for name, size := range map[string]int64{"short content": 4, "too few objects": 3} {
		err := s.AddBulk(2, func(b *Bulk) error {
			_, err := b.Add(strings.NewReader("cut"), size)
			return err
		})
		if left, _ := os.ReadDir(filepath.Join(s.Objects(), "pack")); err == nil || len(left) > 0 {
			t.Errorf("%s: got %v, and %v is left", name, err, left)
		}
	}
}

func TestPackIndexHoldsLargeOffsets(t *testing.T) {
	var index bytes.Buffer
	objects := []packed{{[20]byte{0xff}, 1 << 31, 3}, {[20]byte{0x01}, 5 << 32, 2}, {[20]byte{}, 12, 1}}
	if err := writePackIndex(&index, objects, make([]byte, 20)); err != nil {
		t.Fatal(err)
	}
	zeros := strings.Repeat("0", 38)
	want := fmt.Sprintf("12 00%s (00000001)\n21474836480 01%[1]s (00000002)\n2147483648 ff%[1]s (00000003)\n", zeros)
	if got, err := newStore(t).output(t.Context(), &index, "show-index"); got != want {
		t.Errorf("git reads %q (%v), want %q", got, err, want)
	}
}
