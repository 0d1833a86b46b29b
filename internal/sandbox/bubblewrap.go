package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// FixedWorkspace is where a command under bubblewrap sees a workspace that cannot
// take its repository's place.
const FixedWorkspace = "/run/remit/work"

// fixedPlaces are the same for every workspace, so that build caches hit.
var fixedPlaces = places{
	workspace: FixedWorkspace,
	home:      "/run/remit/home",
	caches:    "/run/remit/caches",
	shell:     "/run/remit/shell",
	tmp:       "/tmp",
}

const (
	// spareGit is where the outer sandbox mounts the workspace's own .git, so that the shell's sandbox
	// can mount it back. Where bubblewrap does not nest, [Private.Git] is mounted there instead.
	spareGit = "/run/remit/git"
	// Root appears as nobody: without capabilities, uid 0 cannot be mapped into the shell's namespace.
	nobody     = "65534"
	passwdFile = "/etc/passwd"
)

// briefBubblewrap returns the command for a bubblewrap whose program ends by itself.
//
// If bubblewrap dies while it starts, its child waits for it for ever. So args must not
// have --die-with-parent, and the end of ctx kills the two together.
func briefBubblewrap(ctx context.Context, bwrap string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, bwrap, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// bubblewrap returns the command line, up to the program, of the outer sandbox.
//
// It does not use --die-with-parent, which misses an early death and allows no
// grace: the keeper is PID 1 and watches for that itself.
func (p *plan) bubblewrap() ([]string, error) {
	args := []string{
		p.bwrap, "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--new-session", "--cap-drop", "ALL",
		"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
	}
	args = append(args, userArgs()...)

	// A command with a shell has private files in the user's home, and they must not lie in a
	// directory that the shell can write. So the private home is mounted over the user's only in the
	// shell's sandbox.
	home := p.inside.home
	if p.hasShell {
		home = fixedPlaces.home
	}
	m := p.mounts(p.commandView(), home)
	if p.hasShell {
		m.bind(p.inside.shell, p.outside.shell, readable)
	}
	if git := p.spec.Private.Git; git != "" && p.unnested() {
		m.bind(spareGit, git, readable)
	} else if git != "" {
		m.bind(filepath.Join(p.inside.workspace, ".git"), git, readable)
		m.bind(spareGit, filepath.Join(p.outside.workspace, ".git"), writable)
	}
	if accounts, err := os.ReadFile(passwdFile); err == nil {
		passwd := filepath.Join(p.spec.Scratch, "passwd")
		if !exists(passwd) { // It is never rewritten, since a service may be reading it.
			if err := os.WriteFile(passwd, []byte(p.passwd(string(accounts))), 0o600); err != nil {
				return nil, err
			}
		}
		m.bind(realPath(passwdFile), passwd, readable)
	}
	return slices.Concat(args, m.args(), []string{"--dir", p.inside.tmp, "--chdir", p.inside.workspace, "--"}), nil
}

// userArgs returns the arguments that choose who the user is in the outer sandbox.
func userArgs() []string {
	if os.Getuid() != 0 {
		return nil
	}
	return []string{"--unshare-user", "--uid", nobody, "--gid", nobody}
}

// passwd returns the text of /etc/passwd, given in accounts, with the user's entry as the sandbox
// needs it. Java and ssh take the home directory from that entry, and not from $HOME.
func (p *plan) passwd(accounts string) string {
	const name, uid, gid, home = 0, 2, 3, 5
	own := []string{cmp.Or(p.vars["USER"], "user"), "x", "", "", "", "", "/bin/sh"}
	own[uid], own[gid] = strconv.Itoa(os.Getuid()), strconv.Itoa(os.Getgid())
	lines := strings.Split(accounts, "\n")
	for _, line := range lines {
		if fields := strings.Split(line, ":"); len(fields) == len(own) && fields[uid] == own[uid] {
			own = fields
			break
		}
	}
	own[home] = p.homeVariable()
	if os.Getuid() == 0 {
		own[uid], own[gid] = nobody, nobody
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, own[name]+":") })
	// The first line that matches counts.
	return strings.Join(own, ":") + "\n" + strings.Join(lines, "\n")
}

// shellMounts returns the arguments that turn the command's file system into its
// shell's: without the private paths, with the home in place, and with the real .git.
func (p *plan) shellMounts() []string {
	all := p.mounts(p.shellView(), p.inside.home)
	inHome := func(path string) bool { return p.homeInPlace() && within(p.inside.home, path) }
	m := mounts{view: view{}, sources: map[string]string{}, links: all.links}
	maps.DeleteFunc(m.links, func(link, _ string) bool { return !inHome(link) })
	for path, a := range all.view {
		rest, ofHome := cutDir(all.sources[path], p.outside.home)
		switch {
		case path != p.inside.workspace && within(p.inside.workspace, path):
			// It comes along with the workspace.
		case ofHome && inHome(path):
			m.bind(path, fixedPlaces.home+rest, a)
		case inHome(path), p.private.nearest(path) != "/":
			m.view[path] = a
		}
	}
	if p.spec.Private.Git != "" {
		m.bind(filepath.Join(p.inside.workspace, ".git"), spareGit, writable)
	}
	return m.args()
}

// innerBubblewrap returns the command line, up to the program, of the sandbox of
// a shell whose caller is this process's parent.
//
// The new user namespace keeps the shell from the environment, memory and open files of every outer
// process. There is no new PID namespace: root could mount no /proc for it, and one shell could not
// stop a server that an earlier shell had started.
func innerBubblewrap(bwrap string, mounts []string, dir string) []string {
	caller := fmt.Sprintf("/proc/%d", os.Getppid())
	return slices.Concat(
		[]string{bwrap, "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"}, mounts,
		[]string{"--tmpfs", caller, "--remount-ro", caller, "--chdir", dir, "--"},
	)
}
