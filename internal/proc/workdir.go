package proc

import (
	"os"
	"path/filepath"
	"strings"
)

// WorksIn reports whether some process is seen to have its working directory in
// dir. It only looks, and sees nothing on a system without /proc.
func WorksIn(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		if cwd, err := os.Readlink("/proc/" + p.Name() + "/cwd"); err == nil && strings.HasPrefix(cwd+"/", dir+"/") {
			return true
		}
	}
	return false
}
