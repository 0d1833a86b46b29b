package connect

import (
	"testing"
	"time"
)

func TestCallTimeout(t *testing.T) {
	for _, c := range []struct {
		client        Client
		file, content string
		want          time.Duration
	}{
		{Codex, ".codex/config.toml", "[mcp_servers.remit]\ntool_timeout_sec = 90\n", 90 * time.Second},
		{Codex, ".codex/config.toml", "[mcp_servers.remit]\ntool_timeout_sec = 1.5\n", 1500 * time.Millisecond},
		{Codex, ".codex/config.toml", "[mcp_servers.other]\ntool_timeout_sec = 90\n", 0},
		{Codex, ".codex/config.toml", "not TOML", 0},
		{OpenCode, "opencode.jsonc", `{"mcp": {"remit": {"timeout": 9000}}} // mine`, 9 * time.Second},
		{OpenCode, "opencode.json", `{"mcp": {"remit": {"timeout": -1}}}`, 0},
		{OpenCode, "README.md", "", 0},
		{Claude, ".mcp.json", `{"mcpServers": {"remit": {"timeout": 9000}}}`, 0},
	} {
		if got := CallTimeout(c.client, repoWith(t, c.file, c.content)); got != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.client, c.content, got, c.want)
		}
	}
}
