package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// FixedWorkspace is where a command under bubblewrap sees its workspace.
const FixedWorkspace = "/run/remit/work"

// fixedPlaces are the same for every workspace, so that build caches hit.
var fixedPlaces = places{
	workspace: FixedWorkspace,
	home:      "/run/remit/home",
	shell:     "/run/remit/shell",
	tmp:       "/tmp",
}

// bubblewrap returns the command line, up to the program, of the outer sandbox.
//
// It does not use --die-with-parent, which misses an early death and allows no
// grace: the keeper is PID 1 and watches for that itself.
func (p *plan) bubblewrap() []string {
	args := []string{
		p.bwrap, "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--new-session", "--cap-drop", "ALL",
		"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
	}
	if os.Getuid() == 0 {
		// Without capabilities, uid 0 cannot be mapped into the shell's namespace.
		const nobody = "65534"
		args = append(args, "--unshare-user", "--uid", nobody, "--gid", nobody)
	}

	v := pinned(p.commandView())
	first, last := mounts(v)
	args = slices.Concat(args, first, p.symlinks(v))

	bind := "--bind"
	if p.spec.ReadOnly {
		bind = "--ro-bind"
	}
	args = append(args, bind, p.outside.workspace, p.inside.workspace)
	if git, ok := p.gitDir(); ok {
		args = append(args, "--ro-bind", git, filepath.Join(p.inside.workspace, ".git"))
	}
	args = append(args, "--bind", p.outside.home, p.inside.home, "--ro-bind-try", p.outside.shell, p.inside.shell)
	return slices.Concat(args, last, []string{"--chdir", p.inside.workspace, "--"})
}

// innerBubblewrap returns the command line, up to the program, that masks v for
// a shell whose caller is this process's parent.
//
// The new user namespace closes the environment, memory and files of every outer
// process. There is no new PID namespace: root could mount no /proc for it, and
// one shell could not stop a server that an earlier one had started.
func innerBubblewrap(bwrap string, v view, dir string) []string {
	v = maps.Clone(v)
	v.set(hidden, fmt.Sprintf("/proc/%d", os.Getppid()))
	args := []string{bwrap, "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"}
	first, last := mounts(v)
	return slices.Concat(args, first, last, []string{"--chdir", dir, "--"})
}

// masks returns the part of the shell's view that differs from the command's.
func (p *plan) masks() view {
	v := p.shellView()
	maps.DeleteFunc(v, func(path string, _ access) bool { return p.private.nearest(path) == "/" })
	return v
}

// pinned adds to v a mount point for each directory that a command could rename
// to carry a mount away from where the shell's sandbox expects it.
func pinned(v view) view {
	for _, path := range v.paths() {
		parent := filepath.Dir(path)
		top := v.nearest(parent)
		for dir := parent; dir != top; dir = filepath.Dir(dir) {
			if v[top] == writable {
				v[dir] = writable
			} else if v[top] == replaced && filepath.Dir(dir) == top {
				v[dir] = hidden
			}
		}
	}
	return v
}

// mounts returns the arguments that set v up. The last make the hidden
// directories read-only, and so must follow all that makes a mount point.
func mounts(v view) (first, last []string) {
	for _, path := range v.paths() {
		switch a := v[path]; {
		case a == readable:
			first = append(first, "--ro-bind", path, path)
		case a == writable:
			first = append(first, "--bind", path, path)
		case !isDir(path):
			// Bound without device access, it cannot even be opened.
			first = append(first, "--ro-bind", os.DevNull, path)
		case a == hidden:
			first, last = append(first, "--tmpfs", path), append(last, "--remount-ro", path)
		default:
			first = append(first, "--tmpfs", path)
		}
	}
	return first, last
}

// symlinks restores the hidden symbolic links through which visible paths were named.
func (p *plan) symlinks(v view) []string {
	links := map[string]string{}
	for _, path := range slices.Concat(p.shown, p.spec.Private.Read, p.spec.Private.Write, []string{p.userHome, p.spelledSelf, "/etc/resolv.conf"}) {
		traceLinks(path, links)
	}
	var args []string
	for _, link := range slices.Sorted(maps.Keys(links)) {
		if v.at(link).conceals() {
			args = append(args, "--symlink", links[link], link)
		}
	}
	return args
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
