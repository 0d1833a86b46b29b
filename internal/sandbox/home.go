package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/lists"
)

// SharedCaches are the only parts of a private home that outlast it. They hold downloads, and build
// outputs that are looked up by their content, so sharing them cannot change a result.
var SharedCaches = []string{
	"go/pkg/mod", "go/pkg/sumdb", userCache + "/go-build", userCache + "/ccache",
	".cargo/registry", ".cargo/git",
	".npm/_cacache", userData + "/pnpm/store", userCache + "/yarn", ".yarn/berry/cache", ".cache/node/corepack",
	".bun/install/cache", userCache + "/ms-playwright", ".cache/puppeteer", userCache + "/Cypress",
	userCache + "/pip", ".cache/uv", userCache + "/pypoetry/artifacts", userCache + "/composer",
	".gradle/caches/modules-2", ".gradle/wrapper", ".m2/wrapper", ".nuget/packages",
}

// cacheLocks are lock files that lie outside the shared cache that they guard. They must be shared too.
var cacheLocks = []string{".cargo/.package-cache", ".cargo/.package-cache-mutate"}

// populateHome puts into the private home what tools look for there: the visible paths of the user's
// home, the shared caches, and the settings. It replaces whatever an earlier command has put in the
// way.
func (p *plan) populateHome() error {
	// An earlier command owned everything here, modes included.
	if err := os.Chmod(p.outside.home, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(p.outside.home)
	if err != nil {
		return err
	}
	defer root.Close()

	show := p.linkShown
	if p.homeInPlace() {
		show = p.makeRoomForShown
	}
	shown, err := show(root)
	free := func(name string) bool {
		return !slices.ContainsFunc(shown, func(s string) bool { return within(s, name) || within(name, s) })
	}
	if p.spec.Caches != "" {
		err = errors.Join(err, makeCaches(p.outside.caches))
		for _, name := range lists.Filter(slices.Concat(SharedCaches, cacheLocks), free) {
			err = errors.Join(err, makeLink(root, name, filepath.Join(p.inside.caches, name)))
		}
	}
	for _, file := range settingsFiles {
		if _, statErr := root.Lstat(file.name); statErr != nil && free(file.name) {
			err = errors.Join(err, file.copy(p.userHome, root, p.spec.Proxy != ""))
		}
	}
	if err != nil {
		return fmt.Errorf("furnish the private home: %w", err)
	}
	return nil
}

// makeCaches creates each shared cache in dir, and replaces anything but a directory that a command
// has left there.
func makeCaches(dir string) error {
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range SharedCaches {
		_ = makeDir(root, name) // Another job's command may be in the way. A tool that needs the cache says so.
	}
	return nil
}

// linkShown creates in root a link to each topmost visible path of the user's home, and returns the
// links' names.
func (p *plan) linkShown(root *os.Root) (names []string, err error) {
	home := realPath(p.userHome)
	for _, path := range slices.Sorted(slices.Values(p.shown)) {
		for _, dir := range []string{p.userHome, home} {
			name, relErr := filepath.Rel(dir, path)
			known := slices.ContainsFunc(names, func(n string) bool { return within(n, name) })
			if relErr == nil && name != "." && filepath.IsLocal(name) && !known && exists(path) {
				names = append(names, name)
				err = errors.Join(err, makeLink(root, name, filepath.Join(home, name)))
			}
		}
	}
	return names, err
}

// makeRoomForShown creates in root the mount points of the visible paths, and the links that lead to
// them. It returns their names. Bubblewrap could create them, but would follow any link that a command
// has put in the way.
func (p *plan) makeRoomForShown(root *os.Root) (names []string, err error) {
	m := p.mounts(p.shellView(), p.inside.home)
	own := func(path string) bool { return within(p.outside.home, m.sources[path]) }
	inHome := func(path string) bool { return own(m.view.nearest(filepath.Dir(path))) }
	for _, path := range m.view.paths() {
		if inHome(path) && !own(path) {
			name := strings.TrimPrefix(path, p.inside.home+"/")
			names = append(names, name)
			err = errors.Join(err, makeMountPoint(root, name, isDir(path)))
		}
	}
	for _, link := range lists.Filter(slices.Sorted(maps.Keys(p.links)), inHome) {
		name := strings.TrimPrefix(link, p.inside.home+"/")
		names = append(names, name)
		err = errors.Join(err, makeLink(root, name, p.links[link]))
	}
	return names, err
}

// makeLink makes name in root a link to target.
func makeLink(root *os.Root, name, target string) error {
	if err := makeDir(root, filepath.Dir(name)); err != nil {
		return err
	}
	if got, _ := root.Readlink(name); got == target {
		return nil
	}
	return errors.Join(evict(root, name), root.Symlink(target, name))
}

// makeMountPoint makes name in root a directory if dir is set, and a regular file otherwise.
func makeMountPoint(root *os.Root, name string, dir bool) error {
	if dir {
		return makeDir(root, name)
	}
	if err := makeDir(root, filepath.Dir(name)); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() {
		return nil
	}
	return errors.Join(evict(root, name), root.WriteFile(name, nil, 0o600))
}

// makeDir makes name in root, and each of its parents, a directory that the owner can list, write and enter.
func makeDir(root *os.Root, name string) error {
	if name == "." {
		return nil
	}
	if err := makeDir(root, filepath.Dir(name)); err != nil {
		return err
	}
	switch info, err := root.Lstat(name); {
	case err != nil:
		return root.MkdirAll(name, 0o700) // Another job may be making it too.
	case !info.IsDir():
		return errors.Join(evict(root, name), root.Mkdir(name, 0o700))
	case info.Mode().Perm()&0o700 != 0o700:
		return root.Chmod(name, info.Mode().Perm()|0o700)
	}
	return nil
}

// evict moves whatever is at name out of the way, even if it is a tree that cannot be deleted.
func evict(root *os.Root, name string) error {
	if _, err := root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	aside := name + "." + rand.Text()
	if err := root.Rename(name, aside); err != nil {
		return err
	}
	_ = root.RemoveAll(aside) // It is out of the way already.
	return nil
}
