package workspace

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"remit/internal/lists"
)

// Files gives read access to a directory that a worker may have filled. Each method does a bounded
// amount of work, and treats what it cannot read as absent.
type Files string

const (
	maxTextSize = 128 << 10
	maxDirs     = 400
)

// foreignDirs hold other people's code.
var foreignDirs = []string{"node_modules", "vendor", "third_party", "venv", "site-packages", "__pycache__", "target"}

// Has reports whether anything is at name.
func (f Files) Has(name string) bool {
	_, err := os.Lstat(filepath.Join(string(f), name))
	return err == nil
}

// Text returns the beginning of a text file, or "" if the file is binary or cannot be read.
func (f Files) Text(name string) string {
	text, err := f.Read(name, maxTextSize)
	if err != nil || slices.Contains(text, 0) {
		return ""
	}
	return string(text)
}

// Read returns at most limit bytes of a regular file. It follows no link out of f.
func (f Files) Read(name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A FIFO would block.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// Dirs returns the first few hundred directories, from the top down to the given depth. It skips
// hidden directories and those of dependencies.
func (f Files) Dirs(depth int) []string {
	dirs := []string{"."}
	for i := 0; i < len(dirs) && len(dirs) < maxDirs; i++ {
		if i > 0 && strings.Count(dirs[i], "/")+1 == depth {
			break
		}
		for _, name := range f.list(dirs[i], fs.ModeDir) {
			if base := path.Base(name); base[0] != '.' && !slices.Contains(foreignDirs, base) {
				dirs = append(dirs, name)
			}
		}
	}
	return dirs[:min(len(dirs), maxDirs)]
}

// In returns the regular files in a directory.
func (f Files) In(dir string) []string { return f.list(dir, 0) }

func (f Files) list(dir string, kind fs.FileMode) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(string(f), dir))
	for _, e := range entries {
		if e.Type() == kind {
			names = append(names, path.Join(dir, e.Name()))
		}
	}
	return names
}

// Projects returns the directories near the top that hold a file with one of the given names.
func (f Files) Projects(manifests ...string) []string {
	return lists.Filter(f.Dirs(2), func(dir string) bool {
		return slices.ContainsFunc(manifests, func(name string) bool { return f.Has(path.Join(dir, name)) })
	})
}
