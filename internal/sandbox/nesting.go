package sandbox

import (
	"context"
	"os/exec"
	"slices"
	"sync"

	"remit/internal/contract"
	"remit/internal/debuglog"
)

// ShellLevel returns the level that separates a [Box.Shell] from its caller. That is b's own level,
// except where bubblewrap cannot run inside itself. There the shell runs under Landlock, inside the
// caller's sandbox.
//
// Ubuntu's AppArmor profile bwrap-userns-restrict has that effect: it denies all capabilities to
// bubblewrap's children.
func (b Box) ShellLevel() contract.Confinement {
	if b.Level != contract.Bubblewrap {
		return b.Level
	}
	if bwrap, err := exec.LookPath("bwrap"); err == nil && !nests(realPath(bwrap)) {
		return contract.Landlock
	}
	return contract.Bubblewrap
}

// nesting caches the result of [nests], as a func() bool for each path of bwrap. The result must not
// change, since all commands of a job rely on one layout.
var nesting sync.Map

// nests reports whether the bubblewrap at a path can run inside itself.
// A wrong answer weakens nothing: a shell that cannot be confined does not run.
func nests(bwrap string) bool {
	answer, _ := nesting.LoadOrStore(bwrap, sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), probeLimit)
		defer cancel()
		box := []string{"--cap-drop", "ALL", "--dev-bind", "/", "/", "--"}
		args := slices.Concat(userArgs(), box, []string{bwrap, "--unshare-user"}, box, []string{"/bin/sh", "-c", ":"})
		cmd := briefBubblewrap(ctx, bwrap, args)
		cmd.Dir = "/"
		ended := debuglog.Cmd(cmd)
		err := cmd.Run()
		ended(err)
		return err == nil
	}))
	return answer.(func() bool)()
}

// unnestedTemp is $TMPDIR where bubblewrap does not nest. If something private lies below /tmp,
// Landlock can grant the shell what is in /tmp already, but not /tmp itself.
const unnestedTemp = "/tmp/tmp"

// unnested reports whether the shell has to share the mounts of a command under bubblewrap.
func (p *plan) unnested() bool { return p.level == contract.Bubblewrap && !p.nested() }

// nested reports whether the shell has mounts of its own.
func (p *plan) nested() bool { return p.shellLevel == contract.Bubblewrap }

// unnestedShellView returns what Landlock enforces on a shell that shares its caller's mounts. The
// mounts already hide and protect everything else, so the view only takes the private paths away.
func (p *plan) unnestedShellView() view {
	v := view{"/": writable}
	for path := range p.shared {
		if p.private.nearest(path) != "/" && !p.shared[path].conceals() {
			v[path] = writable
		}
	}
	for path := range p.private {
		v[path] = hidden
	}
	return v
}
