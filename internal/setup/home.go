package setup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/atomicfile"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// installed are the places under a home in which package managers put what builds
// need later. Their settings and logins lie elsewhere.
var installed = []string{
	".cache/pypoetry", "Library/Caches/pypoetry", ".cache/pre-commit", ".cache/prisma", ".cache/node-gyp",
	".local/bin", ".local/lib", ".local/share/pnpm", ".local/share/virtualenvs",
	"go/bin", ".cargo/bin", mavenRepository, ".gradle/caches",
}

func (s State) home() string { return filepath.Join(string(s), "setup-home") }

// KeepHome saves what a recipe has left in its home. If the recipe could read logins, it may have
// copied one, so only the places where packages are installed are saved.
func (s State) KeepHome(home string, hadLogins bool) error {
	dirs := []string{"."}
	if hadLogins {
		dirs = installed
	}
	return errors.Join(workspace.RemoveAll(s.home()), copier{}.run(home, s.home(), dirs...))
}

// FillHome gives a fresh home what [State.KeepHome] kept.
func (s State) FillHome(home string) error { return copier{}.run(s.home(), home, ".") }

// ShareCaches copies what recipes have downloaded into the caches of a builder or of the checks, which
// may be unable to download it themselves. Nothing is ever copied back, so no builder can poison what
// setup reads.
func ShareCaches(from, to string) error {
	return copier{updates: true}.run(from, to, sandbox.SharedCaches...)
}

// mavenRepository holds what a build installs beside what it downloads, and so
// cannot be a shared cache.
const mavenRepository = ".m2/repository"

// downloads returns the directories that are copied into each home, and collected from it. Only a
// recipe is trusted with the general caches.
func downloads(recipe bool) []string {
	if recipe {
		return []string{mavenRepository, ".cache", "Library/Caches"}
	}
	return []string{mavenRepository}
}

// LendDownloads gives a home what [CollectDownloads] put in caches.
func LendDownloads(caches, home string, recipe bool) error {
	return copier{skips: notDownloaded}.run(caches, home, downloads(recipe)...)
}

// CollectDownloads adds to caches what has been downloaded into a home.
func CollectDownloads(home, caches string, recipe bool) error {
	return copier{skips: notDownloaded, updates: recipe}.run(home, caches, downloads(recipe)...)
}

// notDownloaded reports whether a path stays out of the downloads, because it was made from one job's
// tree or is in a cache that is shared anyway.
func notDownloaded(from fs.FS, name string, e fs.DirEntry) bool {
	if !e.IsDir() {
		return strings.HasSuffix(name, ".lastUpdated") || slices.Contains(sandbox.SharedCaches, name)
	}
	_, err := fs.Stat(from, path.Join(name, "maven-metadata-local.xml"))
	return err == nil || e.Name() == "virtualenvs" || slices.Contains(sandbox.SharedCaches, name)
}

// A copier copies what one directory has and another lacks. Other jobs may use both meanwhile.
type copier struct {
	// updates makes it also replace files that are older than their source.
	updates bool
	// skips, if set, selects the paths that are not copied.
	skips func(from fs.FS, name string, e fs.DirEntry) bool
}

func (c copier) run(fromDir, toDir string, dirs ...string) error {
	from, err := os.OpenRoot(fromDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("copy between homes: %w", err)
	}
	defer from.Close()
	errMkdir := os.MkdirAll(toDir, 0o700)
	to, err := os.OpenRoot(toDir)
	if err != nil {
		return fmt.Errorf("copy between homes: %w", errors.Join(errMkdir, err))
	}
	defer to.Close()
	for _, dir := range dirs {
		if info, err := from.Lstat(dir); err != nil || !info.IsDir() {
			continue
		}
		// A copy may fail because something is in the way, or another job is changing the file. That
		// is no worse than a cold cache, so errors are ignored.
		_ = fs.WalkDir(from.FS(), dir, func(name string, e fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			skipped := c.skips != nil && c.skips(from.FS(), name, e)
			if (skipped || c.entry(from, to, name, e) != nil) && e.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return nil
}

func (c copier) entry(from, to *os.Root, name string, e fs.DirEntry) error {
	info, err := e.Info()
	if err != nil {
		return err
	}
	have, err := to.Lstat(name)
	if err == nil {
		outdated := c.updates && info.Mode().IsRegular() && have.ModTime().Before(info.ModTime())
		if !outdated {
			return nil
		}
	}
	switch {
	case e.IsDir():
		return to.MkdirAll(name, 0o700)
	case e.Type() == fs.ModeSymlink:
		target, err := from.Readlink(name)
		return errors.Join(err, to.Symlink(target, name))
	case info.Mode().IsRegular():
		return copyFile(from, to, name, info)
	}
	return nil
}

// copyFile copies a file atomically, with its permissions and its modification time.
func copyFile(from, to *os.Root, name string, info fs.FileInfo) error {
	src, err := from.Open(name)
	if err != nil {
		return err
	}
	defer src.Close()
	err = atomicfile.WriteIn(to, name, info.Mode().Perm(), func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	})
	return errors.Join(err, to.Chtimes(name, time.Time{}, info.ModTime()))
}
