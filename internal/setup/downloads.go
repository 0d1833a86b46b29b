package setup

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"

	"remit/internal/atomicfile"
)

// downloads are the places under a home in which package managers keep what
// builds need later. Their settings and logins lie elsewhere.
var downloads = []string{
	".cache", "Library/Caches", ".local/share/pnpm", ".local/share/virtualenvs",
	"go/bin", "go/pkg/mod", ".cargo/git", ".cargo/registry",
	".m2/repository", ".gradle/caches", ".gradle/wrapper", ".nuget/packages",
}

// ShareDownloads copies what recipes have downloaded into their own home to the
// home of a builder or of the checks, which may have no way to fetch it. Nothing
// ever flows back, so no builder can poison what setup reads.
func ShareDownloads(setupHome, home string) error {
	from, err := os.OpenRoot(setupHome)
	if err != nil {
		return fmt.Errorf("share downloads: %w", err)
	}
	defer from.Close()
	made := os.MkdirAll(home, 0o700)
	to, err := os.OpenRoot(home)
	if err != nil {
		return fmt.Errorf("share downloads: %w", cmp.Or(made, err))
	}
	defer to.Close()
	for _, dir := range downloads {
		// What cannot be copied, because its owner has put something in the
		// way or another job is changing it, is no worse than a cold cache.
		_ = fs.WalkDir(from.FS(), dir, func(name string, e fs.DirEntry, err error) error {
			if err == nil && copyMissing(from, to, name, e) != nil && e.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return nil
}

func copyMissing(from, to *os.Root, name string, e fs.DirEntry) error {
	info, err := e.Info()
	if err != nil {
		return err
	}
	if have, err := to.Lstat(name); err == nil && (!info.Mode().IsRegular() || !have.ModTime().Before(info.ModTime())) {
		return nil
	}
	switch {
	case e.IsDir():
		return to.MkdirAll(name, 0o700)
	case e.Type() == fs.ModeSymlink:
		target, err := from.Readlink(name)
		if err != nil {
			return err
		}
		return to.Symlink(target, name)
	case info.Mode().IsRegular():
		return copyFile(from, to, name, info.Mode().Perm())
	}
	return nil
}

// copyFile puts the copy in place whole, since other jobs may be using the home.
func copyFile(from, to *os.Root, name string, perm fs.FileMode) error {
	src, err := from.Open(name)
	if err != nil {
		return err
	}
	defer src.Close()
	return atomicfile.WriteIn(to, name, perm, func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	})
}
