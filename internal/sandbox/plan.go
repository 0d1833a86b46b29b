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

	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/lists"
	"remit/internal/realpath"
)

// places are the directories that every command is given.
type places struct{ workspace, home, caches, tmp, shell string }

// outside returns where the places are on the host.
func outside(s Spec) places {
	scratch := realPath(s.Scratch)
	return places{
		workspace: realPath(s.Workspace),
		home:      filepath.Join(scratch, "home"),
		caches:    realpath.Resolve(s.Caches),
		tmp:       filepath.Join(scratch, "tmp"),
		shell:     filepath.Join(scratch, "shell"),
	}
}

// inside returns where the command finds the places. Under bubblewrap the workspace
// and the home take the places of the user's own, unless that would cover
// something else that the command needs.
func (b Box) inside(s Spec) places {
	if b.Level != contract.Bubblewrap {
		return outside(s)
	}
	at, home := fixedPlaces, userHome(s.Environ)
	if path, ok := replaceable(home); ok {
		at.home = path
	}
	repo, ok := replaceable(s.Repo)
	covered := func(path string) bool { return path != s.Repo && within(repo, realPath(path)) }
	if ok && !s.Aside && repo != at.home && !slices.ContainsFunc(append([]string{home, b.Self}, s.Hide...), covered) {
		at.workspace = repo
	}
	// Without nesting, the private home cannot be mounted over the user's: a command's private files
	// lie there, and Landlock would grant them to the shell along with the home. Commands without a
	// shell get the same layout, since the files that they leave may hold the home's path.
	if b.ShellLevel() != contract.Bubblewrap {
		at.home, at.tmp = fixedPlaces.home, unnestedTemp
	}
	return at
}

// replaceable returns the real path of dir, if another directory can be mounted there.
func replaceable(dir string) (string, bool) {
	path, ok := resolve(dir)
	return path, ok && isDir(path) && !slices.Contains([]string{"/", "/tmp", "/var/tmp", "/run"}, path)
}

func userHome(env []string) string {
	home := environ.Get(env, "HOME")
	if !filepath.IsAbs(home) {
		if account, err := user.Current(); err == nil {
			return account.HomeDir
		}
	}
	return home
}

// A plan is a [Spec] worked out against the state of the machine.
type plan struct {
	spec              Spec
	level, shellLevel contract.Confinement
	self, bwrap       string // real paths
	spelledSelf       string
	inside, outside   places
	vars              map[string]string // the user's environment
	userHome          string
	// hasShell is true if [Box.Shell] was called.
	hasShell bool

	// shared is what both the command and its shell see; private is what the
	// command sees in addition.
	shared, private view
	// shown lists the shared paths that were asked for, as they were spelled.
	shown []string
	// links is [plan.namingLinks], under bubblewrap.
	links map[string]string
}

func (b Box) plan(s Spec) (*plan, error) {
	p := &plan{
		spec:        s,
		level:       b.Level,
		shellLevel:  b.ShellLevel(),
		self:        realPath(b.Self),
		spelledSelf: b.Self,
		inside:      b.inside(s),
		outside:     outside(s),
		vars:        environ.Map(s.Environ),
		userHome:    userHome(s.Environ),
		hasShell:    exists(outside(s).shell),
		shared:      view{},
		private:     view{},
	}
	for _, path := range []string{b.Self, s.Workspace, s.Scratch} {
		if _, ok := resolve(path); !ok {
			return nil, fmt.Errorf("%q is not the absolute path of anything that exists", path)
		}
	}
	for _, dir := range []string{p.outside.home, p.outside.tmp, cmp.Or(s.Caches, s.Scratch)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if b.Level == contract.Bubblewrap {
		bwrap, err := exec.LookPath("bwrap")
		if err != nil {
			return nil, err
		}
		p.bwrap = realPath(bwrap)
	}

	unshared := func(path string) bool { return !slices.Contains(s.Read, path) }
	p.private.set(readable, lists.Filter(s.Private.Read, unshared)...)
	p.private.set(writable, s.Private.Write...)
	for path := range p.private {
		if within(p.outside.workspace, path) || within(p.outside.home, path) {
			return nil, fmt.Errorf("private path %s is in a directory that the shell shares", path)
		}
	}

	p.hide()
	p.show()
	if b.Level == contract.Bubblewrap {
		p.links = p.namingLinks()
	} else {
		p.showWithoutMounts()
	}
	return p, nil
}

// hide takes the user's home, and whatever else the spec hides, out of the shared view.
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

// show adds to the shared view the paths that the spec asks for, and the tools that would otherwise be hidden.
func (p *plan) show() {
	s := p.spec
	tools := p.toolchains()
	needed := []string{p.self, p.bwrap, realShell(), "/etc/resolv.conf"}
	asked := view{}
	asked.set(readable, s.Read...)
	asked.set(writable, slices.Concat(s.Write, s.Sockets)...)
	for _, path := range p.lentPaths() {
		if asked[path] == "" {
			asked.set(readable, path)
		}
	}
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

// showWithoutMounts completes the view for the levels that cannot mount anything.
func (p *plan) showWithoutMounts() {
	v := p.shared
	v.set(writable, p.outside.workspace, p.outside.home, p.outside.tmp, p.spec.Caches)
	v.set(readable, p.outside.shell, p.spec.Alias, p.spec.Private.Git)
	if p.spec.ReadOnly {
		v.set(readable, p.outside.workspace)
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

// inPlace reports whether the workspace appears at the repository's path.
func (p *plan) inPlace() bool { return p.inside.workspace == p.spec.Repo }

// homeInPlace reports whether the private home appears at the path of the user's.
func (p *plan) homeInPlace() bool { return p.inside.home == realPath(p.userHome) }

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
