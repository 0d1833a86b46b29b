package runner

import (
	"log/slog"
	"maps"
	"slices"

	"remit/internal/config"
	"remit/internal/debuglog"
	"remit/internal/environ"
	"remit/internal/opencode"
	"remit/internal/proc"
	"remit/internal/redact"
)

// ShowDebugLog starts the debug log of a command, if env asks for it, and
// passes each line to show. The first says where the supervisors' lines go.
func ShowDebugLog(env []string, show func(line string)) {
	if !wantsDebugLog(env) {
		return
	}
	// The command itself reports settings that cannot be read.
	r := Runner{Environ: env}
	r.Dirs, _ = config.Locate(env)
	r.User, _ = config.LoadUser(r.Dirs.Config, environ.Get(env, "HOME"))
	r.Account, _ = opencode.LoadAccount(env)
	r.startDebugLog(show)
	slog.Debug("supervisors append to a file", "path", r.data().DebugLog())
}

// KeepDebugLog starts the debug log of a supervisor, if r's environment asks
// for it. It goes to a file in the data directory.
func (r *Runner) KeepDebugLog() {
	if wantsDebugLog(r.Environ) {
		r.startDebugLog(nil)
	}
}

// wantsDebugLog is false within a sandbox, where a profile may pass the
// variable on to a check that runs Remit.
func wantsDebugLog(env []string) bool {
	return debuglog.Wanted(env) && environ.Get(env, proc.MarkVariable) == ""
}

func (r *Runner) startDebugLog(show func(line string)) {
	debuglog.Start(r.data().DebugLog(), show)
	debuglog.Hide(redact.Secrets(r.sources(slices.Collect(maps.Values(r.User.Profiles))...)))
}
