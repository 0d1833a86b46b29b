// Package connect configures a main agent's client to use Remit in one
// repository: it registers the MCP server, approves its tools and, on request,
// installs the guard. It also checks what it finds of these.
package connect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/api"
	"remit/internal/config"
	"remit/internal/fault"
)

// A Client is a program that runs a main agent.
type Client string

// The clients that Remit can configure.
const (
	Claude   Client = "claude"
	Codex    Client = "codex"
	Cursor   Client = "cursor"
	OpenCode Client = "opencode"
)

// Clients lists every [Client].
var Clients = []Client{Claude, Codex, Cursor, OpenCode}

// ParseClient returns the client of that name.
func ParseClient(name string) (Client, error) {
	for _, client := range Clients {
		if strings.EqualFold(name, string(client)) {
			return client, nil
		}
	}
	return "", fault.New(fault.InvalidArgument, "%q is not a client that Remit knows", name).
		WithHint("name claude, codex, cursor or opencode")
}

// A Request says what to configure.
type Request struct {
	Client Client
	// Root is the absolute path of the repository's work tree.
	Root    string
	Program Program
	// Variables are for a client that does not pass its whole environment to a server.
	Variables Variables
	// Guard also installs the guard, which keeps the agent from writing to the repository itself.
	Guard bool
}

// The statuses of a file.
const (
	Proposed  api.FileStatus = "proposed"
	Created   api.FileStatus = "created"
	Updated   api.FileStatus = "updated"
	Unchanged api.FileStatus = "unchanged"
)

// An edit merges Remit's settings into the text of one file, which may be
// empty. Merging into its own result changes nothing.
type edit struct {
	path  string
	merge func(*document)
}

// Propose returns the configuration, and writes nothing.
func Propose(req Request) (api.Connection, error) {
	p := newPlan(req)
	result := api.Connection{Client: string(req.Client), Notes: p.notes}
	for _, e := range p.edits {
		d := document{name: e.path}
		e.merge(&d)
		if d.err != nil {
			return api.Connection{}, d.err
		}
		result.Files = append(result.Files, api.ClientFile{Path: e.path, Content: d.body, Status: Proposed})
	}
	if req.Guard && req.Client != OpenCode {
		// The hook denies everything while it cannot read the policy.
		policy, err := config.LoadPolicy(req.Root)
		if err != nil {
			return api.Connection{}, err
		}
		// Codex's sandbox would still refuse the edit.
		if len(policy.Guard.Allow) == 0 && req.Client != Codex {
			result.Notes = append(result.Notes, req.docsExemption())
		}
	}
	return result, nil
}

// Write merges the configuration into the repository's files, and keeps all
// else that they hold. After an error, no file has changed.
func Write(req Request) (api.Connection, error) {
	result, err := Propose(req)
	if err != nil {
		return api.Connection{}, err
	}
	var changes []replacement
	for i, e := range newPlan(req).edits {
		r, err := prepare(req.Root, e)
		if err != nil {
			return api.Connection{}, err
		}
		switch {
		case r.old == nil:
			result.Files[i].Status = Created
			changes = append(changes, r)
		case r.before != r.after:
			result.Files[i].Status = Updated
			changes = append(changes, r)
		default:
			result.Files[i].Status = Unchanged
		}
	}
	if err := replaceAll(changes); err != nil {
		return api.Connection{}, fault.New(fault.Unavailable, "cannot write the configuration: %w", err).
			WithHint("check that path's permissions, and the disk's free space")
	}
	return result, nil
}

func (req Request) docsExemption() string {
	patterns := `"**/*.md"`
	if info, err := os.Stat(filepath.Join(req.Root, "docs")); err == nil && info.IsDir() {
		patterns += `, "docs/**"`
	}
	return fmt.Sprintf("To let the agent edit the docs itself, add to %s:\n[guard]\nallow = [%s]",
		config.ProjectFile, patterns)
}
