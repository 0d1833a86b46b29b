package login

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func homeWith(t *testing.T, file, text string) string {
	t.Helper()
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, file), []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestAskReadsPastWhatStartUpFilesDo(t *testing.T) {
	const exports = "export PATH=/login/bin GIT_AUTHOR_NAME=\"Zoë O'Neil\" TOKEN=x\n"
	for name, profile := range map[string]string{
		"noise":               "echo PATH=/wrong; printf '\\0\\0' >&2; read answer; false\n" + exports,
		"interactive only":    "case $- in *i*) " + exports + " esac",
		"fails interactively": "case $- in *i*) exit 1; esac\n" + exports,
	} {
		for _, shell := range []string{"sh", "bash"} {
			t.Run(name+"/"+shell, func(t *testing.T) {
				path, err := exec.LookPath(shell)
				if err != nil {
					t.Skip(err)
				}
				env, err := Ask(t.Context(), []string{"SHELL=" + path, "HOME=" + homeWith(t, ".profile", profile)}, time.Minute)
				if err != nil {
					t.Fatal(err)
				}
				want := map[string]string{"PATH": "/own:/login/bin", "GIT_AUTHOR_NAME": "Zoë O'Neil"}
				if diff := cmp.Diff(want, env.Additions([]string{"PATH=/own"})); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func TestAskGivesUpOnAShellThatHangs(t *testing.T) {
	shell := filepath.Join(homeWith(t, "shell", "#!/bin/sh\ntrap '' TERM\nsleep 7200 &\nwait\n"), "shell")
	env, err := Ask(t.Context(), []string{"SHELL=" + shell, "PATH=" + os.Getenv("PATH")}, 100*time.Millisecond)
	if err == nil || !strings.Contains(err.Error(), "did not finish") || len(env.Additions(nil)) > 0 {
		t.Errorf("Ask = %v, %v", env, err)
	}
}

func TestExtendKeepsWhatTheCallerHas(t *testing.T) {
	env := Environment{values: map[string]string{"PATH": "/c:/b::rel:/a", "EMAIL": "login@example.com", "GIT_AUTHOR_NAME": "Login", "GIT_AUTHOR_EMAIL": ""}}
	got := env.Extend([]string{"PATH=/a:/b", "EMAIL=own@example.com"})
	slices.Sort(got)
	if diff := cmp.Diff([]string{"EMAIL=own@example.com", "GIT_AUTHOR_NAME=Login", "PATH=/a:/b:/c"}, got); diff != "" {
		t.Error(diff)
	}
}
