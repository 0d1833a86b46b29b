package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestInitWritesOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, keys := range []string{"\n", "y\n"} {
		term := w.terminal("init")
		term.await("[y/N]")
		term.press(keys)
		term.exits(0)
		if _, err := os.Stat(filepath.Join(w.repo, ".remit.toml")); (err == nil) != (keys == "y\n") {
			t.Errorf("after %q: %v", keys, err)
		}
	}
}
