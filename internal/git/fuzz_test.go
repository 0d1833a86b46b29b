package git

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
)

// storeFile returns the tree that has only one file, and that file.
func storeFile(t *testing.T, s Store, path change.Path, content string) (change.Tree, Entry) {
	t.Helper()
	file := Entry{path, Object{Mode: Regular}}
	tree, err := s.Edit(t.Context(), EmptyTree, func(e *Editor) (err error) {
		file.ID, err = e.Write(path, Regular, int64(len(content)), strings.NewReader(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree, file
}

// Any name of a file comes back from git as it went in, in each of git's listings.
func FuzzNames(f *testing.F) {
	f.Add("a b\t\"c\\\n\xff", ":100644 R100")
	f.Add("-*", "# branch.oid 1")
	f.Fuzz(func(t *testing.T, oldName, newName string) {
		from, to := change.Path(oldName), change.Path(newName)
		if from == to || !ValidPath(from) || !ValidPath(to) || strings.ContainsAny(oldName+newName, "/\x00") {
			t.Skip("these are not two names of files")
		}
		s := newStore(t)
		before, _ := storeFile(t, s, from, "content\n")
		after, file := storeFile(t, s, to, "content\n")
		deltas, err := s.Deltas(t.Context(), before, after, WithRenames)
		if want := (Delta{Path: to, From: from, Old: file.Object, New: file.Object}); !slices.Equal(deltas, []Delta{want}) {
			t.Errorf("the deltas are %+v (%v), want %+v", deltas, err, want)
		}
		if got, err := s.Files(t.Context(), ID(after)); !slices.Equal(got, []Entry{file}) {
			t.Errorf("the files are %+v (%v)", got, err)
		}
		objects := s.Reader(t.Context())
		defer objects.Close()
		if got, err := objects.Tree(ID(after)); !slices.Equal(got, []Entry{file}) {
			t.Errorf("the tree holds %+v (%v)", got, err)
		}
	})
}

// Each changed line is the one that its number names, and the other lines are the same on both sides.
func FuzzChangedLines(f *testing.F) {
	f.Add("a\n-- b\n@@ -1 +1 @@\nc", "a\r\n++ b\nBinary files differ\n\nc\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		s := newStore(t)
		_, from := storeFile(t, s, "a", before)
		_, to := storeFile(t, s, "a", after)
		removed, added, err := s.ChangedLines(t.Context(), from.ID, to.ID)
		if errors.Is(err, ErrBinary) && strings.ContainsRune(before+after, 0) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		without := func(text string, changed []Line) (rest []string) {
			for i, line := range slices.Collect(strings.Lines(text)) {
				if line = strings.TrimRight(line, "\r\n"); len(changed) > 0 && changed[0] == (Line{i + 1, line}) {
					changed = changed[1:]
				} else {
					rest = append(rest, line)
				}
			}
			if len(changed) > 0 {
				t.Errorf("%q lacks %+v", text, changed)
			}
			return rest
		}
		if was, is := without(before, removed), without(after, added); !slices.Equal(was, is) {
			t.Errorf("the unchanged lines were %q, and are %q", was, is)
		}
	})
}

// An object is read to its end and no further, however little of it is wanted. One that is cut short is an error.
func FuzzReadObject(f *testing.F) {
	f.Add("id blob 3\nabc\n", uint16(2), uint16(0))
	f.Add("", uint16(0), uint16(9))
	f.Fuzz(func(t *testing.T, content string, wanted, lost uint16) {
		const next = "id missing\n"
		object := fmt.Sprintf("id blob %d\n%s\n", len(content), content)
		var got []byte
		visit := func(_ Entry, _ int64, r io.Reader) (err error) {
			got, err = io.ReadAll(io.LimitReader(r, int64(wanted)))
			return err
		}
		out := bufio.NewReader(strings.NewReader(object + next))
		if err := readObject(out, Entry{}, visit); err != nil || string(got) != content[:min(len(content), int(wanted))] {
			t.Errorf("the content is %q (%v)", got, err)
		}
		if err := readObject(out, Entry{}, visit); !errors.Is(err, ErrMissing) {
			t.Errorf("the next object gives %v", err)
		}
		short := object[:len(object)-1-int(lost)%len(object)]
		if readObject(bufio.NewReader(strings.NewReader(short)), Entry{}, visit) == nil {
			t.Errorf("%q passes for a whole object", short)
		}
	})
}
