package withheld

import (
	"slices"
	"strings"
	"testing"

	"remit/internal/contract"
	"remit/internal/sandbox"
)

// An output only chooses among what the owner has. It is never told a value, nor granted what it makes up.
func FuzzFind(f *testing.F) {
	f.Add("make test", "KeyError: 'DATABASE_URL'\nMADE_UP is not set\nsh: lint: not found")
	f.Add("psql $DATABASE_URL ~/a ../b", "connect to 127.0.0.1:5432 refused; localhost:99999; ENOTFOUND")
	f.Add("npm ci", "E401 registry\nCannot find module 'a/b'\nNo module named 'c'")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, command, output string) {
		const value = "hush-hush"
		lacks := Find(Failure{
			Command: contract.Command(command), Output: output, Seen: dir + "/tree",
			Spec: sandbox.Spec{
				Workspace: dir + "/tree", Repo: dir + "/repo", Pass: []string{"GRANTED_URL"},
				Environ: []string{"HOME=" + dir + "/home", "PATH=" + dir + "/bin", "DATABASE_URL=" + value, "GRANTED_URL=" + value},
			},
			Hides: func(string) bool { return false }, Network: contract.Network{Private: true},
		})
		if len(lacks) > maxLacks {
			t.Errorf("there are %d lacks", len(lacks))
		}
		for _, lack := range lacks {
			madeUp := slices.ContainsFunc(lack.Grant.Env, func(name string) bool { return name != "DATABASE_URL" }) ||
				slices.ContainsFunc(lack.Grant.Ports, func(port int) bool { return port < 1 || port > 65535 })
			if madeUp || len(lack.Grant.Read) > 0 || strings.Contains(lack.What+lack.Note, value) {
				t.Errorf("a lack is %+v", lack)
			}
		}
	})
}
