package login

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"remit/internal/environ"
)

// Any value comes back from the shell as it is, and only absolute directories join the PATH, at its end.
func FuzzAsk(f *testing.F) {
	f.Add("Zoë \"O'Neil\" %s \\0\n", "/a::relative:/own:/b")
	// This shell has no start-up files. Its last argument is the command.
	const shell = "#!/bin/sh\nfor command; do :; done\nexec /bin/sh -c \"$command\"\n"
	f.Fuzz(func(t *testing.T, author, path string) {
		if strings.ContainsRune(author+path, 0) || len(author+path) > 4096 {
			t.Skip("no environment holds that")
		}
		program := filepath.Join(homeWith(t, "shell", shell), "shell")
		e, err := Ask(t.Context(), []string{"SHELL=" + program, "GIT_AUTHOR_NAME=" + author, "PATH=" + path}, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		env := e.Extend([]string{"PATH=/own"})
		dirs := filepath.SplitList(environ.Get(env, "PATH"))
		relative := slices.ContainsFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
		if environ.Get(env, "GIT_AUTHOR_NAME") != author || dirs[0] != "/own" || relative || len(e.Additions(env)) > 0 {
			t.Errorf("the environment is %q, and would gain %q", env, e.Additions(env))
		}
	})
}
