package opencode_test

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/opencode"
)

func prepare(t *testing.T, h home, turn opencode.Turn) (opencode.Launch, map[string]string) {
	t.Helper()
	launch, err := h.worker().Prepare(turn)
	must(t, err)
	env := map[string]string{}
	for _, entry := range launch.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return launch, env
}

func TestOnlyTheChosenProviderCarriesOver(t *testing.T) {
	h := newHome(t, files{
		configFile: `{"plugin": ["foreign"], "mcp": {"foreign": {}}, "permission": {"foreign": "allow"}, "provider": {
			"acme": {"options": {"apiKey": "{file:key}", "timeout": 1}, "models": {"big": {"name": "Big"}, "foreign": {}}},
			"other": {"options": {"apiKey": "foreign"}}}}`,
		configFile + "c":       `{"provider": {"acme": {"options": {"timeout": {env:TIMEOUT}}}}}`,
		".config/opencode/key": `secret"{env:HOME}`,
		catalogueFile:          catalogue,
	}, "TIMEOUT=90", "ROADRUNNER_KEY=secret", "ACME_BASE_URL=http://a.test", "OTHER_API_KEY=foreign", "OPENCODE_PERMISSION=foreign")
	turn := newTurn(t, job.Reviewer, "acme/big")
	launch, env := prepare(t, h, turn)

	if all := strings.Join(launch.Env, "\n"); strings.Contains(all, "foreign") || strings.Contains(all, "{env:") {
		t.Errorf("environment holds a foreign setting or a live reference:\n%s", all)
	}
	if env["ROADRUNNER_KEY"] != "secret" || env["ACME_BASE_URL"] != "http://a.test" {
		t.Errorf("the provider's variables are missing from %q", launch.Env)
	}
	var config struct{ Provider json.RawMessage }
	must(t, json.Unmarshal([]byte(env["OPENCODE_CONFIG_CONTENT"]), &config))
	const want = `{"acme":{"models":{"big":{"name":"Big"}},"options":{"apiKey":"secret\"\u007benv:HOME}","timeout":90}}}`
	if string(config.Provider) != want {
		t.Errorf("provider = %s, want %s", config.Provider, want)
	}
	for _, dir := range []string{turn.Scratch, turn.State, h.worker().Cache} {
		must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(read(t, path), "secret") {
				t.Errorf("%s holds a credential", path)
			}
			return err
		}))
	}
}

func TestLoginsAreSharedNotCopied(t *testing.T) {
	h := newHome(t, files{authFile: `{"acme": {"type": "oauth"}}`})
	turn := newTurn(t, job.Reviewer, "acme/big")
	launch, env := prepare(t, h, turn)
	cache := h.worker().Cache

	write(t, env["XDG_DATA_HOME"], files{"opencode/auth.json": "refreshed"})
	auth := filepath.Join(h.dir, authFile)
	if got := read(t, auth); got != "refreshed" {
		t.Errorf("the user's auth.json = %q", got)
	}
	if diff := cmp.Diff([]string{turn.Scratch, turn.State, filepath.Join(cache, "worker"), auth}, launch.Write); diff != "" {
		t.Errorf("Write (-want +got):\n%s", diff)
	}
}

func TestAKeyIsHandedOverWithoutTheOtherLogins(t *testing.T) {
	const logins = `{"acme": {"type": "api", "key": "in-use"}, "other": {"type": "api", "key": "foreign"}}`
	h := newHome(t, files{authFile: logins})
	launch, _ := prepare(t, h, newTurn(t, job.Reviewer, "acme/big"))
	all := strings.Join(slices.Concat(launch.Env, launch.Read, launch.Write), "\n")
	if !strings.Contains(all, "in-use") || strings.Contains(all, "foreign") || strings.Contains(all, authFile) {
		t.Errorf("the turn is given:\n%s", all)
	}
}

func TestPluginsAndTheProjectsConfigAreSwitchedOff(t *testing.T) {
	launch, env := prepare(t, newHome(t, nil), newTurn(t, job.Reviewer, "acme/big"))
	if env["OPENCODE_PURE"] != "1" || env["OPENCODE_DISABLE_PROJECT_CONFIG"] != "1" {
		t.Errorf("the environment is %q", launch.Env)
	}
}

func TestCloudFilesFollowTheirProviderOnly(t *testing.T) {
	h := newHome(t, files{".aws/credentials": ""}, "AWS_PROFILE=work")
	path := filepath.Join(h.dir, ".aws/credentials")
	for model, want := range map[job.Model]bool{"amazon-bedrock/m": true, "acme/big": false} {
		launch, env := prepare(t, h, newTurn(t, job.Reviewer, model))
		got := []bool{env["AWS_PROFILE"] == "work", env["AWS_SHARED_CREDENTIALS_FILE"] == path, slices.Contains(launch.Read, path)}
		if slices.Contains(got, !want) {
			t.Errorf("%s: profile, variable, readable = %v, want %v", model, got, want)
		}
	}
}

func TestCatalogueIsAsSmallAsPossible(t *testing.T) {
	h := newHome(t, files{
		catalogueFile: `{"acme": {"models": {"big": {}}}, "other": {}}`,
		configFile:    `{"provider": {"own": {"npm": "sdk", "options": {"baseURL": "http://a.test"}, "models": {"m": {}}}}}`,
	})
	for model, want := range map[job.Model]string{"acme/big": `{"acme":{"models":{"big":{}}}}`, "own/m": "{}", "acme/newer": "built in"} {
		got := "built in"
		if _, env := prepare(t, h, newTurn(t, job.Reviewer, model)); env["OPENCODE_MODELS_PATH"] != "" {
			got = read(t, env["OPENCODE_MODELS_PATH"])
		}
		if got != want {
			t.Errorf("catalogue for %s = %s, want %s", model, got, want)
		}
	}
}

func TestLauncherScriptNeedsItsModules(t *testing.T) {
	dir := tempDir(t)
	write(t, dir, files{"node_modules/a/bin/launcher": "#!/usr/bin/env node", "node_modules/a/bin/native": "\x7fELF"})
	for name, want := range map[string]string{"launcher": "node_modules", "native": "node_modules/a/bin/native"} {
		tools := opencode.Tools{Executable: filepath.Join(dir, "node_modules/a/bin", name)}
		launch, err := opencode.Worker{Tools: tools, Cache: tempDir(t)}.Prepare(newTurn(t, job.Reviewer, "a/b"))
		if !slices.Equal(launch.Read, []string{filepath.Join(dir, want)}) {
			t.Errorf("%s: Read = %q, %v", name, launch.Read, err)
		}
	}
}

func TestBuilderIsRefusedAnAlteredPonytail(t *testing.T) {
	tools := opencode.Tools{Ponytail: script(t, tempDir(t), "SKILL.md", "altered")}
	_, err := opencode.Worker{Tools: tools, Cache: tempDir(t)}.Prepare(newTurn(t, job.Builder, "a/b"))
	wantFault(t, err, fault.InvalidConfig, opencode.PonytailSHA256)
}

func TestMalformedTurnIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*opencode.Turn){
		"unknown agent":     func(turn *opencode.Turn) { turn.Agent = "build" },
		"malformed session": func(turn *opencode.Turn) { turn.Session = "--continue" },
		"not absolute":      func(turn *opencode.Turn) { turn.Readable = []string{""} },
		"no model":          func(turn *opencode.Turn) { turn.Model = "" },
	} {
		turn := newTurn(t, job.Reviewer, "a/b")
		spoil(&turn)
		if _, err := (opencode.Worker{}).Prepare(turn); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
