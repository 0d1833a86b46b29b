package sandbox

import (
	"fmt"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// seatbeltBase is what every profile begins with.
//
// A program that launchd starts is outside the sandbox, so each way to ask for one is closed: a job,
// an Apple event, and Launch Services, which is behind open(1). The last two also have Mach services:
// https://github.com/docker/model-runner/pull/715
// Preferences are written by a daemon too, whatever the rules on files say.
const seatbeltBase = `(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny job-creation)
(deny appleevent-send)
(deny lsopen)
(deny mach-lookup
	(global-name "com.apple.coreservices.appleevents")
	(global-name "com.apple.coreservices.launchservicesd")
	(global-name "com.apple.launchservicesd")
	(global-name "com.apple.lsd.open"))
(deny user-preference-write)
(deny file-write*)
`

// seatbeltProfile renders v for sandbox-exec, where the last matching rule wins.
// Metadata stays readable: resolving a visible path needs that of its parents.
func seatbeltProfile(v view) string {
	var b strings.Builder
	b.WriteString(seatbeltBase)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, path := range v.paths() {
		read, write := "allow", "deny"
		if v[path].conceals() {
			read = "deny"
		} else if v[path] == writable {
			write = "allow"
		}
		filter := `(subpath "` + quote.Replace(path) + `")`
		fmt.Fprintf(&b, "(%s file-read-data %s)\n(%s file-write* %s)\n", read, filter, write, filter)
	}
	b.WriteString(`(allow file-read-data file-write* (regex #"^/dev/ttys[0-9]+$"))` + "\n")
	return b.String()
}
