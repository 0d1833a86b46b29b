package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// linkHome gives each of paths that lies in userHome a symbolic link at the same
// place in home, where tools will look for it. It replaces whatever is in the
// way, never leaves home, and may run alongside other calls.
func linkHome(home, userHome string, paths []string) error {
	if within(realPath(home), realPath(userHome)) {
		return fmt.Errorf("the private home %s holds the user's home", home)
	}
	// An earlier command owned everything here, modes included.
	if err := os.Chmod(home, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()

	for _, name := range namesIn(userHome, paths) {
		// No lock, since a command could hold it for ever. A call that loses a
		// race finds the work done at its next attempt.
		const attempts = 5
		for range attempts {
			if err = link(root, realPath(userHome), name); err == nil {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("link %s into the private home: %w", name, err)
		}
	}
	return nil
}

// namesIn returns those of paths that exist beneath home, relative to it and
// each directory before what it holds.
func namesIn(home string, paths []string) []string {
	var names []string
	for _, path := range paths {
		for _, dir := range []string{home, realPath(home)} {
			if name, err := filepath.Rel(dir, path); err == nil && name != "." && filepath.IsLocal(name) && exists(path) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// link makes name in root lead to name in userHome.
func link(root *os.Root, userHome, name string) error {
	var at string
	for part := range strings.SplitSeq(name, "/") {
		at = filepath.Join(at, part)
		target := filepath.Join(userHome, at)
		info, err := root.Lstat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = nil
		case err != nil:
		case info.IsDir() && at != name:
			if err := root.Chmod(at, info.Mode().Perm()|0o700); err != nil {
				return err
			}
			continue
		default:
			if got, _ := root.Readlink(at); got == target {
				return nil
			}
			err = evict(root, at)
		}
		if err != nil {
			return err
		}
		if at == name {
			return root.Symlink(target, at)
		}
		if err := root.Mkdir(at, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// evict frees name, even if it is a tree that cannot be deleted.
func evict(root *os.Root, name string) error {
	aside := name + "." + rand.Text()
	if err := root.Rename(name, aside); err != nil {
		return err
	}
	_ = root.RemoveAll(aside) // It is out of the way already.
	return nil
}
