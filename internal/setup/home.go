package setup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"remit/internal/atomicfile"
	"remit/internal/workspace"
)

// installed are the places under a home in which package managers put what builds
// need later. Their settings and logins lie elsewhere.
var installed = []string{
	".cache", "Library/Caches", ".local/bin", ".local/lib", ".local/share/pnpm", ".local/share/virtualenvs",
	"go/bin", ".cargo/bin", mavenRepository, ".gradle/caches",
}

func (s State) home() string { return filepath.Join(string(s), "setup-home") }

// KeepHome keeps what a recipe has left in its home. If it could read logins, that
// is only the places where packages are installed, lest it has copied one.
func (s State) KeepHome(home string, hadLogins bool) error {
	dirs := []string{"."}
	if hadLogins {
		dirs = installed
	}
	return errors.Join(workspace.RemoveAll(s.home()), copying{}.run(home, s.home(), dirs...))
}

// FillHome gives a fresh home what [State.KeepHome] kept.
func (s State) FillHome(home string) error { return copying{}.run(s.home(), home, ".") }

// ShareCaches copies what recipes have downloaded to the caches of a builder or of
// the checks, which may have no way to fetch it. Nothing ever flows back, so no
// builder can poison what setup reads.
func ShareCaches(from, to string) error { return copying{updates: true}.run(from, to, ".") }

// mavenRepository holds what a build installs beside what it downloads, and so
// cannot be a shared cache. Each home gets a copy of the downloads.
const mavenRepository = ".m2/repository"

// LendMaven gives a home the downloads that [CollectMaven] put in caches.
func LendMaven(caches, home string) error { return copying{}.run(caches, home, mavenRepository) }

// CollectMaven adds to caches what Maven has downloaded into a home.
func CollectMaven(home, caches string) error {
	local := func(from fs.FS, name string, e fs.DirEntry) bool {
		_, err := fs.Stat(from, path.Join(name, "maven-metadata-local.xml"))
		// A group of plugins has such a file too, and is then only fetched again.
		return e.IsDir() && err == nil || strings.HasSuffix(name, ".lastUpdated")
	}
	return copying{skips: local}.run(home, caches, mavenRepository)
}

// A copying copies what one directory has and another lacks, while other jobs use both.
type copying struct {
	// updates has it replace files that are older, too.
	updates bool
	// skips, if set, says what stays behind.
	skips func(from fs.FS, name string, e fs.DirEntry) bool
}

func (c copying) run(fromDir, toDir string, dirs ...string) error {
	from, err := os.OpenRoot(fromDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("copy between homes: %w", err)
	}
	defer from.Close()
	made := os.MkdirAll(toDir, 0o700)
	to, err := os.OpenRoot(toDir)
	if err != nil {
		return fmt.Errorf("copy between homes: %w", errors.Join(made, err))
	}
	defer to.Close()
	for _, dir := range dirs {
		if info, err := from.Lstat(dir); err != nil || !info.IsDir() {
			continue
		}
		// What cannot be copied, because its owner has put something in the
		// way or another job is changing it, is no worse than a cold cache.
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

func (c copying) entry(from, to *os.Root, name string, e fs.DirEntry) error {
	info, err := e.Info()
	if err != nil {
		return err
	}
	have, err := to.Lstat(name)
	switch {
	case err == nil && (!c.updates || !info.Mode().IsRegular() || !have.ModTime().Before(info.ModTime())):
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

// copyFile puts the copy in place whole.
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
