package connect

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"remit/internal/fault"
)

// editsOf returns every client's edits of the files with an ending, with the guard and without.
func editsOf(root, ending string) (edits []edit) {
	for _, client := range Clients {
		for _, guard := range []bool{false, true} {
			edits = append(edits, newPlan(Request{Client: client, Root: root, Program: installed, Guard: guard}).edits...)
		}
	}
	return slices.DeleteFunc(edits, func(e edit) bool { return !strings.HasSuffix(e.path, ending) })
}

// expectMerge checks that e refuses body with a hint, or else can be repeated and keeps all keys but Remit's own.
func expectMerge(t *testing.T, e edit, body string, decode func(string) (map[string]any, error), own ...string) {
	t.Helper()
	once := document{name: e.path, body: body}
	if e.merge(&once); once.err != nil {
		if !fault.Is(once.err, fault.InvalidConfig) || fault.From(once.err).Hint == "" {
			t.Errorf("the refusal names no way out: %v", once.err)
		}
		return
	}
	twice := once
	if e.merge(&twice); twice != once {
		t.Fatalf("merging into %s again makes\n%s\nof\n%s\n(%v)", e.path, twice.body, once.body, twice.err)
	}
	before, err := decode(body)
	must(t, err)
	after, err := decode(once.body)
	must(t, err)
	expectKept(t, "", before, after, own)
}

func expectKept(t *testing.T, at string, before, after map[string]any, own []string) {
	t.Helper()
	for key, was := range before {
		path := at + "/" + key
		inner, isTable := was.(map[string]any)
		switch now, _ := after[key].(map[string]any); {
		case slices.Contains(own, path):
		case isTable && now != nil:
			expectKept(t, path, inner, now, own)
		case fmt.Sprintf("%#v", was) != fmt.Sprintf("%#v", after[key]): // as text, since NaN does not equal itself
			t.Errorf("%s was %#v, and is %#v", path, was, after[key])
		}
	}
}

func decodeJSONC(text string) (root map[string]any, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	plain, err := hujson.Standardize([]byte(text + "\n"))
	if err != nil {
		return nil, err
	}
	d := json.NewDecoder(strings.NewReader(string(plain)))
	d.UseNumber()
	return root, d.Decode(&root)
}

func FuzzJSONEdits(f *testing.F) {
	edits := editsOf(f.TempDir(), ".json")
	for i := range edits {
		f.Add(uint8(i), `{"mine": [1, {"a": null}], // kept`+"\r\n\t"+`"mcpServers": {"other": {}, "remit": {"args": ["mcp"]},},}`)
		f.Add(uint8(i), `{"permission": "ask", "permissions": {"allow": ["a"], "deny": []}, "hooks": {"Stop": []}} // end`)
	}
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		expectMerge(t, edits[int(which)%len(edits)], body, decodeJSONC,
			stdioServer, openCodeServer, "/permission", "/permissions/allow", "/mcpAllowlist",
			"/enabledMcpjsonServers", "/disabledMcpjsonServers", "/hooks/PreToolUse", "/hooks/PostToolUse",
			"/hooks/PostToolUseFailure", "/hooks/preToolUse", "/hooks/postToolUse")
	})
}

func FuzzTOMLEdits(f *testing.F) {
	edits := editsOf(f.TempDir(), ".toml")
	for i := range edits {
		f.Add(uint8(i), "#:schema a\nmodel = '''\n[mcp_servers.remit]\n'''\nsandbox_mode = 'read-only' # old\n[mcp_servers.other]\nx = nan")
		f.Add(uint8(i), "mcp_servers = {remit = {command = 'remit', env_vars = ['A']}}\r\n[permissions.mine]\r\n")
	}
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		const server = "/mcp_servers/" + name
		expectMerge(t, edits[int(which)%len(edits)], body, decodeTOML,
			server+"/command", server+"/args", server+"/env_vars", "/default_permissions", "/sandbox_mode", "/permissions/"+name+"/extends")
	})
}
