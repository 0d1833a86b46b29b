package config

import (
	"os"
	"strings"
	"testing"

	"remit/internal/fault"
)

func TestLocate(t *testing.T) {
	cwd := t.TempDir()
	t.Chdir(cwd)
	standard := Dirs{"/h/.config/remit/config.toml", "/h/.local/share/remit", "/h/.cache/remit"}
	under := func(root string) Dirs { return Dirs{root + "/config.toml", root, root + "/cache"} }
	for environ, want := range map[string]Dirs{
		"HOME=/old HOME=/h":                       standard,
		"HOME=/h XDG_DATA_HOME=data REMIT_HOME=":  standard,
		"HOME=/h XDG_DATA_HOME=/d REMIT_HOME=/r/": under("/r"),
		"HOME=/h REMIT_HOME=~/r":                  under("/h/r"),
		"REMIT_HOME=r":                            under(cwd + "/r"),

		"XDG_CONFIG_HOME=/a XDG_DATA_HOME=/b XDG_CACHE_HOME=/c": {"/a/remit/config.toml", "/b/remit", "/c/remit"},
	} {
		if got, err := Locate(strings.Fields(environ)); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", environ, got, err, want)
		}
	}
	for _, environ := range []string{"", "HOME=h", "XDG_CONFIG_HOME=/a", "REMIT_HOME=~/r"} {
		if _, err := Locate(strings.Fields(environ)); !fault.Is(err, fault.InvalidConfig) {
			t.Errorf("%q: got %v", environ, err)
		}
	}
	if entries, err := os.ReadDir(cwd); err != nil || len(entries) > 0 {
		t.Errorf("created %v, %v", entries, err)
	}
}
