package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newClaudeSession is for a Claude Code whose names for Remit's tools begin with those of server.
func (w *world) newClaudeSession(server string) *agentSession {
	return w.newAgentSession(func(name string) answer { return answer{tool: server + "__" + name} })
}

// claude returns a command of the real Claude Code, with the session's model and a dummy key.
func (s *agentSession) claude(args ...string) *exec.Cmd {
	cmd := s.command(clientPath("claude"), args...)
	cmd.Env = slices.Concat(s.env, []string{
		"SHELL=/bin/bash", "TMPDIR=" + s.dir, "ANTHROPIC_BASE_URL=" + s.model.URL, "ANTHROPIC_API_KEY=dummy-key-of-claude",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1",
	})
	return cmd
}

// heredoc changes a tracked file in a way that the guard cannot foresee.
const heredoc = "python3 - <<'EOF'\nopen('b.txt', 'a').write('more\\n')\nEOF"

const guardsDenial = "Remit's guard denied this"

func TestClaudeCodeDelegatesWithWhatConnectWrote(t *testing.T) {
	if !withClients(t) {
		return
	}
	w := newWorld(t, map[string]string{"b.txt": "", ".gitignore": "*.log\n"})
	w.must("remit", "connect", "claude", "--write", "--guard")
	s := w.newClaudeSession("mcp__remit")
	// The user allows the client's own tools, so that only the guard stands in their way.
	s.begin(s.claude("-p", "Make a.txt say two.", "--allowedTools", "Bash,Write,EnterWorktree"))

	write := map[string]any{"file_path": filepath.Join(w.repo, "new.txt"), "content": "mine\n"}
	s.tells("a direct edit", s.use("Write", write), guardsDenial, "job_start")
	if _, err := os.Stat(filepath.Join(w.repo, "new.txt")); err == nil {
		t.Error("the direct edit was made")
	}
	s.use("Bash", map[string]any{"command": "echo passed > test.log"})
	w.holds("test.log", "passed\n")
	s.tells("a heredoc", s.use("Bash", map[string]any{"command": heredoc}), "b.txt", "job_start")
	s.tells("a heredoc in a line that fails", s.use("Bash", map[string]any{"command": heredoc + "\nexit 3"}), "b.txt", "job_start")

	if appliedTo := s.delegate(""); appliedTo != w.repo {
		t.Errorf("the change was applied to %q", appliedTo)
	}
	w.holds("a.txt", "two\n")
	// The name that it gives decides how long it waits.
	w.check(matches(w.must("remit", "audit", "last"), "~ claude-code "))
	w.must("git", "checkout", "a.txt")

	const worktree = ".claude/worktrees/side"
	s.tells("the worktree", s.use("EnterWorktree", map[string]any{"name": "side"}), worktree)
	if appliedTo := s.delegate(""); appliedTo != filepath.Join(w.repo, worktree) {
		t.Errorf("from the worktree, the change was applied to %q", appliedTo)
	}
	w.holds(worktree+"/a.txt", "two\n")
	w.holds("a.txt", "one\n")
	s.end()
}

func TestClaudeCodeInstallsThePluginFromAClone(t *testing.T) {
	if !withClients(t) {
		return
	}
	w := newWorld(t, map[string]string{"b.txt": ""})
	clone := filepath.Join(w.dir, "clone")
	for _, dir := range []string{".claude-plugin", "plugin"} {
		w.check(os.CopyFS(filepath.Join(clone, dir), os.DirFS(filepath.Join("../..", dir))))
	}
	const server = "mcp__plugin_remit_remit"
	s := w.newClaudeSession(server)
	for _, args := range [][]string{
		{"plugin", "validate", filepath.Join(clone, "plugin")},
		{"plugin", "marketplace", "add", clone},
		{"plugin", "install", "remit@remit", "--scope", "local"},
	} {
		if out, err := s.claude(args...).CombinedOutput(); err != nil {
			t.Fatalf("claude %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
	s.begin(s.claude("-p", "Make a.txt say two.", "--allowedTools", "Bash,Skill,"+server))

	s.tells("the skill", s.use("Skill", map[string]any{"skill": "remit:delegate"}), "The worker does not see this conversation")
	s.tells("a direct edit", s.use("Bash", map[string]any{"command": "echo mine > a.txt"}), guardsDenial)
	s.tells("a heredoc", s.use("Bash", map[string]any{"command": heredoc}), "b.txt", "job_start")
	s.delegate("")
	w.holds("a.txt", "two\n")
	s.end()
}
