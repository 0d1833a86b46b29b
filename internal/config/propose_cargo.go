package config

import (
	"path"

	"github.com/pelletier/go-toml/v2"
)

// A cargoManifest is the part of a Cargo.toml that a proposal rests on.
type cargoManifest struct {
	Package   *struct{}
	Workspace *struct{ Exclude []string }
}

func (p *project) detectCargo() {
	var m cargoManifest
	_ = toml.Unmarshal([]byte(p.text("Cargo.toml")), &m) // Cargo will say what is wrong with it.
	if m.Workspace == nil && !p.owns("Cargo.toml") {
		return
	}
	p.detected = append(p.detected, "cargo")
	var members []string
	if m.Workspace != nil {
		// Below a workspace, Cargo builds only the workspace's members.
		globs := []string{"**"}
		for _, dir := range m.Workspace.Exclude {
			globs = append(globs, "!"+path.Join(dir, "**"))
		}
		members = p.claim("Cargo.toml", globs...)
	}
	if m.Package != nil && len(members) > 0 {
		p.check("cargo", "test", "cargo test --workspace")
	} else {
		p.check("cargo", "test", "cargo test")
	}
	s := step{
		commands: []string{"cargo fetch --locked"}, probe: "cargo fetch --locked --offline",
		lockfiles: []string{"Cargo.toml", "Cargo.lock"}, keep: []string{"target"},
	}
	if !p.has("Cargo.lock") {
		// The lockfile that this writes is the recipe's output, and so stays out of the change.
		s.commands, s.lockfiles = []string{"cargo fetch"}, []string{"**/Cargo.toml"}
	}
	p.setUp(s)
}
