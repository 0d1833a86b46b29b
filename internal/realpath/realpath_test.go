package realpath

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestLinksAreFollowedAsFarAsThePathExists(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	in := func(name string) string { return filepath.Join(root, name) }
	err = errors.Join(err, os.Mkdir(in("dir"), 0o700), os.WriteFile(in("dir/file"), nil, 0o600),
		os.Symlink("dir", in("link")), os.Symlink("gone", in("dir/dangling")))
	if err != nil {
		t.Fatal(err)
	}
	for name, fails := range map[string]bool{
		"file": false, "new/deeper": false, "dangling": true, "dangling/new": true, "file/new": true,
	} {
		path, want := in("link/"+name), in("dir/"+name)
		if got, err := Strict(path); got != want || (err != nil) != fails || Resolve(path) != want {
			t.Errorf("Strict(%s) = %s, %v; want %s, and an error: %t", path, got, err, want, fails)
		}
	}
}
