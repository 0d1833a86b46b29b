package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/lists"
)

// places are the directories that every command is given.
type places struct{ workspace, home, tmp, shell string }

// outside returns where the places are on the host.
func outside(s Spec) places {
	scratch := realPath(s.Scratch)
	return places{
		workspace: realPath(s.Workspace),
		home:      realPath(s.Home),
		tmp:       filepath.Join(scratch, "tmp"),
		shell:     filepath.Join(scratch, "shell"),
	}
}

// inside returns where the command finds the places.
func (b Box) inside(s Spec) places {
	if b.Level == contract.Bubblewrap {
		return fixedPlaces
	}
	return outside(s)
}

// A plan is a [Spec] worked out against the state of the machine.
type plan struct {
	spec            Spec
	level           contract.Confinement
	self, bwrap     string // real paths
	spelledSelf     string
	inside, outside places
	vars            map[string]string // the user's environment
	userHome        string

	// shared is what both the command and its shell see; private is what the
	// command sees in addition.
	shared, private view
	// shown lists the shared paths that were asked for, as they were spelled.
	shown []string
}

func (b Box) plan(s Spec) (*plan, error) {
	p := &plan{
		spec: s, level: b.Level, self: realPath(b.Self), spelledSelf: b.Self,
		inside: b.inside(s), outside: outside(s), vars: environ.Map(s.Environ),
		shared: view{}, private: view{},
	}
	for _, path := range []string{b.Self, s.Workspace, s.Home, s.Scratch} {
		if _, ok := resolve(path); !ok {
			return nil, fmt.Errorf("%q is not the absolute path of anything that exists", path)
		}
	}
	p.userHome = p.vars["HOME"]
	if !filepath.IsAbs(p.userHome) {
		if account, err := user.Current(); err == nil {
			p.userHome = account.HomeDir
		}
	}
	if b.Level == contract.Bubblewrap {
		bwrap, err := exec.LookPath("bwrap")
		if err != nil {
			return nil, err
		}
		p.bwrap = realPath(bwrap)
	}

	p.private.set(readable, s.Private.Read...)
	p.private.set(writable, s.Private.Write...)
	for path := range p.private {
		if within(p.outside.workspace, path) || within(p.outside.home, path) {
			return nil, fmt.Errorf("private path %s is in a directory that the shell shares", path)
		}
	}

	p.hide()
	p.show()
	if b.Level != contract.Bubblewrap {
		p.showInPlace()
	}
	return p, nil
}

func (p *plan) hide() {
	if p.level == contract.Bubblewrap {
		p.shared.set(replaced, "/tmp", "/var/tmp")
		p.shared.set(hidden, "/run")
	}
	// These are parts of the home, wherever they have been moved.
	moved := []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"}
	homes := append(lists.Map(moved, func(name string) string { return p.vars[name] }), p.userHome)
	for _, path := range append(homes, p.spec.Hide...) {
		if !p.shared[realPath(path)].conceals() {
			p.shared.set(hidden, path)
		}
	}
}

func (p *plan) show() {
	s := p.spec
	tools := p.toolchains()
	needed := []string{p.self, p.bwrap, realShell(), "/etc/resolv.conf"}
	asked := view{}
	asked.set(readable, s.Read...)
	asked.set(writable, slices.Concat(s.Write, s.Sockets)...)
	delete(asked, realPath(p.userHome))
	maps.Copy(p.shared, asked)

	implied := view{}
	implied.set(readable, slices.Concat(tools, needed)...)
	for _, path := range implied.paths() {
		if p.shared.at(path).conceals() {
			p.shared[path] = readable
		}
	}
	p.shown = slices.Concat(tools, s.Read, s.Write, s.Sockets)
}

// showInPlace completes the view for the levels that cannot mount anything.
func (p *plan) showInPlace() {
	v := p.shared
	v.set(writable, p.outside.workspace, p.outside.home, p.outside.tmp)
	v.set(readable, p.outside.shell)
	if p.spec.ReadOnly {
		v.set(readable, p.outside.workspace)
	}
	if git, ok := p.gitDir(); ok {
		v[git] = readable
	}
	// Root owns the disks, and needs no capability to open them.
	v.set(hidden, "/dev")
	v.set(writable, devices...)
	for _, dir := range sharedTempDirs {
		dir = realPath(dir)
		if v[dir] == "" && !v.below(dir, hidden, readable) && !p.private.below(dir, readable, writable) {
			v.set(writable, dir)
		}
	}
}

// gitDir returns the workspace's .git, unless that is missing or leads elsewhere.
func (p *plan) gitDir() (string, bool) {
	path := filepath.Join(p.outside.workspace, ".git")
	resolved, _ := resolve(path)
	return path, resolved == path
}

func (p *plan) commandView() view {
	v := maps.Clone(p.shared)
	maps.Copy(v, p.private)
	return v
}

func (p *plan) shellView() view {
	v := maps.Clone(p.shared)
	for path := range p.private {
		v[path] = hidden
	}
	return v
}

// An access says what a command may do with a file or a tree.
type access string

const (
	hidden   access = "hidden"
	readable access = "read"
	writable access = "write"
	// replaced is a directory that bubblewrap swaps for an empty, writable one.
	replaced access = "replaced"
)

// conceals reports whether a keeps the host's files out of sight.
func (a access) conceals() bool { return a == hidden || a == replaced }

// A view describes the file system as a command sees it, whatever the level.
// Its keys are real paths; each governs all below it that no longer key does.
type view map[string]access

// set gives a to those of paths that exist.
func (v view) set(a access, paths ...string) {
	for _, path := range paths {
		if resolved, ok := resolve(path); ok && resolved != "/" {
			v[resolved] = a
		}
	}
}

// nearest returns the key that decides for path, or "/" if none does.
func (v view) nearest(path string) string {
	for path != "/" && v[path] == "" {
		path = filepath.Dir(path)
	}
	return path
}

// at returns the access to the absolute path.
func (v view) at(path string) access { return cmp.Or(v[v.nearest(path)], readable) }

// below reports whether some key beneath dir has one of the given accesses.
func (v view) below(dir string, accesses ...access) bool {
	for path, a := range v {
		if path != dir && within(dir, path) && slices.Contains(accesses, a) {
			return true
		}
	}
	return false
}

// paths returns the keys, each directory before what it holds.
func (v view) paths() []string { return slices.Sorted(maps.Keys(v)) }

// within reports whether path is dir or lies beneath it. Both must be clean.
func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// resolve returns the real path of an absolute path that exists.
func resolve(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	resolved, err := filepath.EvalSymlinks(path)
	return resolved, err == nil
}

// realPath returns the real path of path, or path itself if it has none.
func realPath(path string) string {
	if resolved, ok := resolve(path); ok {
		return resolved
	}
	return filepath.Clean(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
