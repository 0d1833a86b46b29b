package git

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
		if got, err := s.PathsWith(t.Context(), after, "a"); slices.Equal(got, []change.Path{to}) != strings.Contains(newName, "a") {
			t.Errorf("the paths with an a are %q (%v)", got, err)
		}
		objects := s.Reader(t.Context())
		defer objects.Close()
		if got, err := objects.Tree(ID(after)); !slices.Equal(got, []Entry{file}) {
			t.Errorf("the tree holds %+v (%v)", got, err)
		}
	})
}

// The same holds of a work tree's listings, and of the name of its branch.
func FuzzWorkTree(f *testing.F) {
	f.Add("a b\t\"c\\\n\xff", "main")
	f.Add("? # branch.head x", "#")
	f.Add("1 .M N...", "a/\u00a0b")
	f.Fuzz(func(t *testing.T, name, branch string) {
		path, dir := change.Path(name), t.TempDir()
		if !ValidPath(path) || strings.Contains(name, "/") || os.WriteFile(filepath.Join(dir, name), []byte("\n"), 0o644) != nil {
			t.Skip("this is not the name of a file")
		}
		r := User(dir).withEnv("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		git := func(args ...string) error {
			return r.run(t.Context(), nil, io.Discard, append([]string{"-c", "user.name=A", "-c", "user.email=a@b.invalid"}, args...)...)
		}
		if branch == "" || git("init", "--initial-branch="+branch) != nil || git("commit", "--allow-empty", "-m", "first") != nil {
			t.Skip("this is not the name of a branch")
		}
		if got, err := r.List(t.Context()); !slices.Equal(got, []Listed{{Path: path}}) {
			t.Errorf("untracked, it is listed as %+v (%v)", got, err)
		}
		if err := git("add", "--all"); err != nil {
			t.Fatal(err)
		}
		if got, err := r.List(t.Context()); !slices.Equal(got, []Listed{{Path: path, Mode: Regular}}) {
			t.Errorf("tracked, it is listed as %+v (%v)", got, err)
		}
		status, err := r.Status(t.Context())
		if !slices.Equal(status.Dirty, []change.Path{path}) {
			t.Errorf("the status is %+v (%v)", status, err)
		}
		if got, err := r.Metadata(t.Context()); got.Branch != "refs/heads/"+branch || got.Tip != status.Head {
			t.Errorf("the refs are %+v (%v), at %s", got, err, status.Head)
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
