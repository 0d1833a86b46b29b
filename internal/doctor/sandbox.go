package doctor

import (
	"context"
	"fmt"
	"runtime"

	"remit/internal/config"
	"remit/internal/contract"
)

func (e *exam) sandbox(ctx context.Context) {
	level, failures, err := e.machine.ProveConfinement(ctx, e.user.Sandbox)
	e.level = level
	fix := "install bubblewrap, and let it make user namespaces; see docs/sandbox.md"
	if runtime.GOOS == "darwin" {
		fix = "run Remit outside any other sandbox, since macOS does not nest them"
	}
	switch {
	case err != nil:
		e.problem("sandbox", Fail, err)
	case e.user.Sandbox == config.SandboxOff:
		e.advise("sandbox", Warn, "none: a worker can read and write whatever you can", `remove sandbox = "off" from `+e.machine.Dirs.Config)
	case level == contract.Unconfined:
		e.advise("sandbox", Warn, fmt.Sprintf("none: a worker can read and write whatever you can. These failed:\n%v", failures), fix)
	case failures != nil:
		e.advise("sandbox", Warn, fmt.Sprintf("%s, because a stronger level failed:\n%v", level, failures), fix)
	default:
		e.ok("sandbox", "%s", level)
	}
}
