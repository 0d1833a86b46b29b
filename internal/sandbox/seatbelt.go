package sandbox

import (
	"fmt"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// seatbeltProfile renders v for sandbox-exec, where the last matching rule wins.
// Metadata stays readable: resolving a visible path needs that of its parents.
func seatbeltProfile(v view) string {
	var b strings.Builder
	b.WriteString(`(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send)
(deny file-write*)
`)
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
