package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"slices"

	"remit/internal/change"
	"remit/internal/workspace"
)

// runsChecks reports whether an existing file that the change edits or deletes
// steers the checks, where only contents can tell: a package.json whose test
// settings differ, or a script that the base's build files call.
func (in *inspection) runsChecks(ctx context.Context, p change.Path, before, after workspace.Content) (bool, error) {
	if !before.Exists || len(in.job.Contract.Checks) == 0 {
		return false, nil
	}
	if path.Base(string(p)) == "package.json" {
		return !sameTestSettings(before.Data, after.Data), nil
	}
	if !p.IsToolScript() {
		return false, nil
	}
	if in.buildFiles == nil {
		in.buildFiles = []byte{}
		for _, name := range []change.Path{"Makefile", "makefile", "GNUmakefile", "justfile", "package.json"} {
			file, err := in.project.ReadFile(ctx, in.job.Base.Tree, name)
			if err != nil {
				return false, err
			}
			in.buildFiles = append(in.buildFiles, file.Data...)
		}
	}
	return bytes.Contains(in.buildFiles, []byte(p)), nil
}

func sameTestSettings(before, after []byte) bool {
	var was, is map[string]json.RawMessage
	if json.Unmarshal(before, &was) != nil || json.Unmarshal(after, &is) != nil {
		return false
	}
	return !slices.ContainsFunc([]string{"scripts", "jest", "mocha", "ava", "eslintConfig", "workspaces"}, func(key string) bool {
		return !slices.EqualFunc(bytes.Fields(was[key]), bytes.Fields(is[key]), bytes.Equal)
	})
}
