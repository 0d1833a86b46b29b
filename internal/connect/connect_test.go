package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/contract"
)

var installed = Program{Path: "/opt/bin/remit", OnPath: true}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// repoWith returns a directory that holds one file.
func repoWith(t *testing.T, file, content string) string {
	t.Helper()
	root := t.TempDir()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o755))
	must(t, os.WriteFile(filepath.Join(root, file), []byte(content), 0o644))
	return root
}

func contentOf(t *testing.T, root, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, file))
	must(t, err)
	return string(data)
}

func TestNoJobMayWriteWhatConnectWrites(t *testing.T) {
	for _, client := range Clients {
		for _, root := range []string{t.TempDir(), repoWith(t, "opencode.jsonc", "{}")} {
			result, err := Write(Request{Client: client, Root: root, Program: installed, Guard: true})
			must(t, err)
			for _, file := range result.Files {
				if !contract.Protected.Covers(change.Path(file.Path)) {
					t.Errorf("%s writes %s, which contract.Protected lacks", client, file.Path)
				}
				if got := contentOf(t, root, file.Path); file.Status == Created && got != file.Content {
					t.Errorf("%s was proposed as\n%s\nand written as\n%s", file.Path, file.Content, got)
				}
			}
		}
	}
}

func TestMergingKeepsTheRestAndCanBeRepeated(t *testing.T) {
	variables := strings.Trim(string(texts(codexVariables...)), "[]")
	released := "[mcp_servers.remit]\ncommand = \"remit\"\nargs = [\"mcp\"]\ntool_timeout_sec = 3660\nenv_vars = [" + variables + "]\n"
	const brief, approve = `args = ["mcp", "--brief"]`, `default_tools_approval_mode = "approve"`
	const profile = `
[permissions.remit]
extends = ":read-only"

[permissions.remit.filesystem]
":tmpdir" = "write"
":slash_tmp" = "write"
"~/.cache" = "write"
"~/Library/Caches" = "write"
"~/.cache/remit" = "read"

[permissions.remit.filesystem.":workspace_roots"]
"." = "read"
`
	var denials []string
	for _, pattern := range openCodeDenials {
		denials = append(denials, "\n      "+string(text(pattern))+`: "deny"`)
	}
	for name, c := range map[string]struct {
		client             Client
		guard              bool
		file, before, want string
	}{
		"a mark, CRLF, tabs and another server": {
			client: Claude, file: ".mcp.json",
			before: "\uFEFF{\r\n\t\"mcpServers\": {\r\n\t\t\"z\": {\"n\": 1.0}\r\n\t},\r\n\t\"a\": 1\r\n}",
			want: "\uFEFF{\r\n\t\"mcpServers\": {\r\n\t\t\"z\": {\"n\": 1.0},\r\n\t\t\"remit\": {\r\n\t\t\t\"type\": \"stdio\",\r\n" +
				"\t\t\t\"command\": \"remit\",\r\n\t\t\t\"args\": [\"mcp\", \"--brief\"]\r\n\t\t}\r\n\t},\r\n\t\"a\": 1\r\n}",
		},
		"additions to a stale entry": {
			client: Cursor, file: ".cursor/mcp.json",
			before: `{"mcpServers":{"remit":{"type":"stdio","env":{"A":"b"},"command":"/old/remit","args":["-C","x","mcp"]}}}`,
			want:   `{"mcpServers":{"remit":{"type":"stdio","env":{"A":"b"},"command":"remit","args":["-C","x","mcp"]}}}`,
		},
		"stale hooks among others, and a server that was declined": {
			client: Claude, guard: true, file: ".claude/settings.local.json",
			before: `{"disabledMcpjsonServers":["remit","x"],"enabledMcpjsonServers":["remit"],"permissions":{"allow":["Read"]},` +
				`"hooks":{"PreToolUse":[{"hooks":[{"command":"echo remit guard"},{"command":"'/o ld/remit' guard","timeout":5}]}],` +
				`"PostToolUse":[{"hooks":[{"command":"remit guard"}]}],"PostToolUseFailure":[{"hooks":[{"command":"remit guard"}]}]}}`,
			want: `{"disabledMcpjsonServers":["x"],"enabledMcpjsonServers":["remit"],"permissions":{"allow":["Read",` + "\n      \"mcp__remit\"\n    ]}," +
				`"hooks":{"PreToolUse":[{"hooks":[{"command":"echo remit guard"},{"command":"/opt/bin/remit guard || exit 2","timeout":5}]}],` +
				`"PostToolUse":[{"hooks":[{"command":"/opt/bin/remit guard || exit 2"}]}],` +
				`"PostToolUseFailure":[{"hooks":[{"command":"/opt/bin/remit guard || exit 2"}]}]}}`,
		},
		"another hook": {
			client: Cursor, guard: true, file: ".cursor/hooks.json",
			before: "{\n  \"version\": 1,\n  \"hooks\": {\n    \"preToolUse\": [\n      {\"command\": \"lint\"}\n    ]\n  }\n}\n",
			want: "{\n  \"version\": 1,\n  \"hooks\": {\n    \"preToolUse\": [\n      {\"command\": \"lint\"},\n      {\n" +
				"        \"command\": \"/opt/bin/remit guard --client cursor\",\n        \"failClosed\": true\n      }\n    ],\n" +
				"    \"postToolUse\": [\n      {\n        \"command\": \"/opt/bin/remit guard --client cursor\"\n      }\n    ]\n  }\n}\n",
		},
		"comments and a trailing comma": {
			client: OpenCode, file: "opencode.jsonc",
			before: "// top\n{\n  \"model\": \"m\", // why\n} // end",
			want: "// top\n{\n  \"model\": \"m\", // why\n  \"mcp\": {\n    \"remit\": {\n      \"type\": \"local\",\n" +
				"      \"command\": [\"remit\", \"mcp\", \"--brief\"],\n      \"timeout\": 3660000\n    }\n  },\n" +
				"  \"permission\": {\n    \"remit_*\": \"allow\"\n  }\n} // end",
		},
		"permissions that a later rule would undo": {
			client: OpenCode, guard: true, file: "opencode.json",
			before: `{"mcp":{"remit":{"type":"local","command":["remit","mcp"],"timeout":9}},"permission":{"remit_*":"allow","edit":"ask","bash":"ask","*":"ask"}}`,
			want: `{"mcp":{"remit":{"type":"local","command":["remit","mcp"],"timeout":9}},"permission":{"*":"ask","bash":{` +
				"\n      \"*\": \"ask\"," + strings.Join(denials, ",") + "\n    },\"edit\":\"deny\",\"remit_*\":\"allow\"}}",
		},
		"TOML with comments and CRLF": {
			client: Codex, guard: true, file: ".codex/config.toml",
			before: "# mine\r\nmodel = 'm' # why\r\n\r\n[mcp_servers.other]\r\nnote = '''\r\n[mcp_servers.remit]'''",
			want: "# mine\r\nmodel = 'm' # why\r\ndefault_permissions = \"remit\"\r\n\r\n[mcp_servers.other]\r\nnote = '''\r\n[mcp_servers.remit]'''\r\n\r\n" +
				strings.ReplaceAll("[mcp_servers.remit]\ncommand = \"remit\"\n"+brief+"\ntool_timeout_sec = 3660\n"+approve+
					"\nenv_vars = ["+variables+"]\n"+profile, "\n", "\r\n"),
		},
		"what an earlier release wrote for Codex": {
			client: Codex, guard: true, file: ".codex/config.toml",
			before: "sandbox_mode = \"read-only\"\n\n" + released,
			want:   "default_permissions = \"remit\"\n\n" + released + approve + "\n" + profile,
		},
		"an earlier guard, without --guard": {
			client: Codex, file: ".codex/config.toml",
			before: "sandbox_mode = \"read-only\"\n\n" + released,
			want:   "sandbox_mode = \"read-only\"\n\n" + released + approve + "\n",
		},
		"the user's own approval mode and writable directory": {
			client: Codex, guard: true, file: ".codex/config.toml",
			before: "default_permissions = 'remit'\n" + released + "default_tools_approval_mode = 'prompt'\n" + profile + "target = 'write'\n",
			want:   "default_permissions = 'remit'\n" + released + "default_tools_approval_mode = 'prompt'\n" + profile + "target = 'write'\n",
		},
		"TOML with additions to a stale entry": {
			client: Codex, file: ".codex/config.toml",
			before: "[mcp_servers.\"remit\"]\ncommand  = '/old/remit' # here\nargs = ['mcp']\nenv_vars = [\n  'MINE', # key\n]\n[mcp_servers.remit.env]\nA = 'b'\n",
			want: "[mcp_servers.\"remit\"]\n" + approve + "\ntool_timeout_sec = 3660\ncommand  = \"remit\" # here\nargs = ['mcp']\n" +
				"env_vars = [" + variables + ", \n  'MINE', # key\n]\n[mcp_servers.remit.env]\nA = 'b'\n",
		},
		"TOML with an inline table": {
			client: Codex, file: ".codex/config.toml",
			before: "[mcp_servers]\nremit = { command = 'remit', tool_timeout_sec = 9 }\n",
			want: "[mcp_servers]\nremit = { env_vars = [" + variables + "], " + approve + ", " +
				brief + ", command = 'remit', tool_timeout_sec = 9 }\n",
		},
		"TOML with dotted keys": {
			client: Codex, file: ".codex/config.toml",
			before: "[mcp_servers]\nremit.tool_timeout_sec = 9\n",
			want: "[mcp_servers]\nremit.env_vars = [" + variables + "]\nremit." + approve + "\n" +
				"remit." + brief + "\nremit.command = \"remit\"\nremit.tool_timeout_sec = 9\n",
		},
		"TOML whose keys also stand in a comment and another table": {
			client: Codex, file: ".codex/config.toml",
			before: "[mcp_servers.a]\ncommand = 'a'\nn = nan\n[mcp_servers.remit]\n# args = [\nargs = [\n']', # ]\n]\n",
			want: "[mcp_servers.a]\ncommand = 'a'\nn = nan\n[mcp_servers.remit]\n# args = [\n" + brief + "\n" +
				"command = \"remit\"\ntool_timeout_sec = 3660\n" + approve + "\nenv_vars = [" + variables + "]\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := repoWith(t, c.file, c.before)
			for range 2 {
				_, err := Write(Request{Client: c.client, Root: root, Program: installed, Guard: c.guard})
				must(t, err)
				if diff := cmp.Diff(c.want, contentOf(t, root, c.file)); diff != "" {
					t.Fatal(diff)
				}
			}
		})
	}
}

func TestAFileThatMakesNoSenseIsRefusedAndNothingIsWritten(t *testing.T) {
	for _, c := range []struct {
		client              Client
		file, content, want string
	}{
		{Claude, ".claude/settings.local.json", "{\n\"a\": 1\n\"b\": 2}", ":3: not valid JSON"},
		{Claude, ".claude/settings.local.json", "{\"hooks\": {\n\"PreToolUse\": {}}}", `:2: "PreToolUse" must be a list`},
		{Cursor, ".cursor/hooks.json", "[]", ":1: the file must be an object"},
		{OpenCode, "opencode.json", "{\n\"mcp\": 1}", `:2: "mcp" must be an object`},
		{OpenCode, "opencode.json", "{\"permission\": {\n\"*\": \"deny\", \"*\": 1}}", `:2: "*" is given twice`},
		{Codex, ".codex/config.toml", "[mcp_servers.remit]\nenv_vars = 1\n", ":2: mcp_servers.remit.env_vars must be"},
		{Codex, ".codex/config.toml", "a = 1\nb = \n", ":2: not valid TOML"},
		{Codex, ".codex/config.toml", "a = 1\nmcp_servers = 1\n\n", ":2: mcp_servers.remit.command cannot be set"},
		{Claude, ".remit.toml", "nonsense = 1", ":1: "},
	} {
		root := repoWith(t, c.file, c.content)
		_, err := Write(Request{Client: c.client, Root: root, Program: installed, Guard: true})
		if err == nil || !strings.Contains(err.Error(), c.file+c.want) {
			t.Errorf("%q: got %v, want %s%s", c.content, err, c.file, c.want)
		}
		top, _ := filepath.Glob(filepath.Join(root, "*"))
		below, _ := filepath.Glob(filepath.Join(root, "*", "*"))
		if len(top) != 1 || len(below) > 1 || contentOf(t, root, c.file) != c.content {
			t.Errorf("%q: something was written: %v %v", c.content, top, below)
		}
	}
}

func TestAFailedWriteUndoesTheOthers(t *testing.T) {
	root := repoWith(t, "old", "before")
	old, err := read(filepath.Join(root, "old"))
	must(t, err)
	old.after = "after"
	must(t, os.MkdirAll(filepath.Join(root, "taken", "x"), 0o755))

	if replaceAll([]replacement{old, {path: filepath.Join(root, "dir", "new")}, {path: filepath.Join(root, "taken")}}) == nil {
		t.Fatal("a directory was replaced")
	}
	if left, _ := filepath.Glob(filepath.Join(root, "*")); len(left) != 2 || contentOf(t, root, "old") != "before" {
		t.Errorf("left %v, with %q in the old file", left, contentOf(t, root, "old"))
	}
}

func TestProgram(t *testing.T) {
	for path, temporary := range map[string]bool{
		"/tmp/go-build123/b001/exe/remit":                    true,
		"/cache/ab/" + strings.Repeat("ab", 32) + "-d/remit": true,
		"/home/u/go/bin/remit":                               false,
	} {
		if notes := strings.Join(Program{Path: path}.notes(), "\n"); strings.Contains(notes, "go run") != temporary {
			t.Errorf("the notes on %s are:\n%s", path, notes)
		}
	}
	odd := Program{Path: "/it's here/r"}
	if want := `'/it'\''s here/r' guard`; odd.hook() != want || !odd.isHook(want) {
		t.Errorf("the hook is %s, want %s", odd.hook(), want)
	}
}
