package workspace

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestDeclaringFindsTheManifestOfAProgram(t *testing.T) {
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"go.mod": "", "cmd/serve/main.go": "",
		"packages/one/package.json":     `{"name": "@scope/one", "bin": "cli.js"}`,
		"packages/two/package.json":     `{"name": "two", "bin": {"deux": "cli.js"}}`,
		"node_modules/tsc/package.json": `{"name": "tsc", "bin": "cli.js"}`,
		"py/pyproject.toml":             "[project.scripts]\nsnake = 'a:b'\n[tool.poetry.scripts]\nverse = 'a:b'",
		"rs/Cargo.toml":                 "[package]\nname = 'crab'\n[[bin]]\nname = 'claw'", "rs/src/main.rs": "",
		"lib/Cargo.toml": "[package]\nname = 'shell'", "bad/package.json": "{",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	for program, want := range map[string]string{
		"serve": "go.mod", "one": "packages/one/package.json", "deux": "packages/two/package.json",
		"snake": "py/pyproject.toml", "verse": "py/pyproject.toml", "crab": "rs/Cargo.toml", "claw": "rs/Cargo.toml",
		"two": "", "tsc": "", "shell": "", "go": "",
	} {
		if got := Files(dir).Declaring(program); got != want {
			t.Errorf("%s is declared by %q, want %q", program, got, want)
		}
	}
}
