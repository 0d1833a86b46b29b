package setup

import (
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/realpath"
	"remit/internal/workspace"
)

// An inventory lists all that a recipe has left in a workspace, by path.
type inventory map[string]stamp

// A stamp differs after any change to a file, since no process can choose a ctime. A directory's stamp
// has no ctime, so it still matches after a file was added and removed again.
type stamp struct {
	Mode  uint32
	Inode uint64
	Ctime int64
}

func (s State) inventory() string { return filepath.Join(string(s), "inventory.gob") }

// each visits everything at or below paths in the workspace at dir.
func each(dir string, paths []change.Path, visit func(name string, st stamp) error) (err error) {
	walk := func(path string, e fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &st)
		}
		if err != nil {
			return err
		}
		found := stamp{Mode: uint32(st.Mode), Inode: st.Ino} //nolint:unconvert // Mode has 16 bits on macOS.
		if !e.IsDir() {
			found.Ctime = st.Ctim.Nano()
		}
		return visit(path[len(dir):], found)
	}
	for _, p := range paths {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(dir, string(p)), walk))
	}
	return err
}

// TakeInventory records what a recipe has left at paths of the workspace at dir.
func (s State) TakeInventory(dir string, paths []change.Path) error {
	all := inventory{}
	// A path that cannot be read is left out. [State.Restore] meets the same error, and then reports false.
	_ = each(dir, paths, func(name string, st stamp) error {
		all[name] = st
		return nil
	})
	return atomicfile.Write(s.inventory(), func(w io.Writer) error { return gob.NewEncoder(w).Encode(all) })
}

// Restore removes whatever has been added to the recipe's output in the workspace at dir. It reports
// whether the output is then exactly as the recipe left it.
func (s State) Restore(dir string) bool {
	var all inventory
	f, err := os.Open(s.inventory())
	if err != nil {
		return false
	}
	defer f.Close()
	if gob.NewDecoder(f).Decode(&all) != nil {
		return false
	}
	left := s.Latest().Left
	for _, p := range left {
		// Nothing is removed through a link that has taken a directory's place.
		parent := filepath.Dir(filepath.Join(realpath.Resolve(dir), string(p)))
		if realpath.Resolve(parent) != parent {
			return false
		}
	}
	found := 0
	err = each(dir, left, func(name string, st stamp) error {
		was, known := all[name]
		switch {
		case known && st == was:
			found++
			return nil
		case known:
			return fs.ErrInvalid
		}
		if err := workspace.RemoveAll(dir + name); err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			return err
		}
		return fs.SkipDir
	})
	return err == nil && found == len(all)
}
