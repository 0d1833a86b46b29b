package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mounts are a view as bubblewrap sets it up.
type mounts struct {
	view view
	// sources says what is bound at a path, if that is not the path itself.
	sources map[string]string
	// links are the hidden symbolic links through which visible paths were named.
	links map[string]string
}

func (m mounts) bind(path, source string, a access) { m.view[path], m.sources[path] = a, source }

// mounts returns the mounts for v, with the workspace and the caches added, and the private home at
// home. It modifies v.
func (p *plan) mounts(v view, home string) mounts {
	m := mounts{view: v, sources: map[string]string{}, links: maps.Clone(p.links)}
	// The user's version of a file must not be seen in place of the workspace's.
	maps.DeleteFunc(v, func(path string, _ access) bool { return within(p.inside.workspace, path) && !p.isLent(path) })
	m.bind(p.inside.workspace, p.outside.workspace, writable)
	if p.spec.ReadOnly {
		v[p.inside.workspace] = readable
	}
	m.bind(home, p.outside.home, writable)
	if p.spec.Caches != "" {
		m.bind(p.inside.caches, p.outside.caches, writable)
	}
	if target, ok := resolve(p.spec.Alias); ok {
		dir, name := filepath.Split(p.spec.Alias)
		m.bind(filepath.Join(realPath(dir), name), target, readable)
	}
	for _, path := range v.paths() {
		// The private home hides it already, and a mask would be in the way of what tools write there.
		covered := v[path] == hidden && v.nearest(filepath.Dir(path)) == home
		asked := slices.ContainsFunc(p.spec.Hide, func(hide string) bool { return covered && realPath(hide) == path })
		if covered && (!asked || !v.below(path, readable, writable)) {
			delete(v, path)
		}
	}
	m.pin()
	maps.DeleteFunc(m.links, func(link, _ string) bool { return !v.at(link).conceals() })
	if tmp := realPath(fixedPlaces.tmp); p.spec.SharedTemp {
		m.bind(tmp, p.outside.tmp, writable)
		// An earlier command's sandbox has left its links there.
		maps.DeleteFunc(m.links, func(link, _ string) bool {
			return filepath.Dir(link) == tmp && exists(filepath.Join(p.outside.tmp, filepath.Base(link)))
		})
	}
	return m
}

// pin makes a mount point of each writable directory above a mount. A command could otherwise rename
// the directory, and so move the mount away from where the next sandbox expects it.
func (m mounts) pin() {
	v := m.view
	for _, path := range v.paths() {
		parent := filepath.Dir(path)
		top := v.nearest(parent)
		for dir := parent; dir != top; dir = filepath.Dir(dir) {
			if v[top] == writable {
				m.bind(dir, cmp.Or(m.sources[top], top)+strings.TrimPrefix(dir, top), writable)
			} else if v[top] == replaced && filepath.Dir(dir) == top {
				v[dir] = hidden
			}
		}
	}
}

// args returns the arguments that set m up.
func (m mounts) args() []string {
	// The arguments in last make the hidden directories read-only, so they must follow all that create
	// a mount point.
	var first, last []string
	for _, path := range m.view.paths() {
		a, source := m.view[path], cmp.Or(m.sources[path], path)
		switch {
		case a == readable:
			first = append(first, "--ro-bind", source, path)
		case a == writable:
			first = append(first, "--bind", source, path)
		case !isDir(path):
			// Bound without device access, it cannot even be opened.
			first = append(first, "--ro-bind", os.DevNull, path)
		case a == hidden:
			first = append(first, "--tmpfs", path)
			last = append(last, "--remount-ro", path)
		default:
			first = append(first, "--tmpfs", path)
		}
	}
	for _, link := range slices.Sorted(maps.Keys(m.links)) {
		first = append(first, "--symlink", m.links[link], link)
	}
	return append(first, last...)
}

// namingLinks returns the symbolic links through which visible paths were named, with their targets.
func (p *plan) namingLinks() map[string]string {
	links, private := map[string]string{}, p.spec.Private
	own := []string{p.userHome, p.spelledSelf, "/etc/resolv.conf"}
	for _, path := range slices.Concat(p.shown, private.Read, private.Write, own) {
		traceLinks(path, links)
	}
	return links
}

// traceLinks records the real path and the target of each link that path leads through.
func traceLinks(path string, links map[string]string) {
	if _, ok := resolve(path); !ok {
		return
	}
	dir := "/"
	for part := range strings.SplitSeq(path, "/") {
		next := filepath.Join(dir, part)
		if target, err := os.Readlink(next); err == nil && links[next] == "" {
			links[next] = target
			if !filepath.IsAbs(target) {
				target = dir + "/" + target
			}
			traceLinks(target, links)
		}
		dir = realPath(next)
	}
}
