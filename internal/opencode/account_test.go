package opencode_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/opencode"
)

const catalogue = `{
	"acme": {"env": ["ROADRUNNER_KEY"], "models": {"big": {"cost": {"input": 3, "output": 15}}, "beta": {}}},
	"opencode": {"env": ["OPENCODE_API_KEY"], "models": {"free": {"cost": {"input": 0, "output": 0}}, "paid": {"cost": {"input": 1}}}}
}`

func TestLaterSourcesWin(t *testing.T) {
	content, env := files{}, []string{"OPENCODE_CONFIG=~/custom.json", "OPENCODE_CONFIG_DIR=~/dir"}
	for _, name := range []string{
		".config/opencode/config.json", configFile, configFile + "c", "custom.json", ".opencode/opencode.json", "dir/opencode.json", "dir/opencode.jsonc",
	} {
		content[name] = "\ufeff" + `{"model": "from/` + name + `", /* a comment */}` + "\n// {file:absent}"
		if got, err := newHome(t, content, env...).load().ChooseModel(); string(got) != "from/"+name {
			t.Errorf("with %s, ChooseModel() = %q, %v", name, got, err)
		}
	}
	env = append(env, `OPENCODE_CONFIG_CONTENT={"model": "from/content"}`)
	if got, err := newHome(t, content, env...).load().ChooseModel(); got != "from/content" {
		t.Errorf("ChooseModel() = %q, %v", got, err)
	}
}

func TestBadFileIsNamedButNotQuoted(t *testing.T) {
	for name, tt := range map[string]struct{ file, text, want string }{
		"bare key":     {configFile, "{\n\n\"apiKey\": sk_hidden}", ":3: not valid JSON"},
		"wrong type":   {configFile, "{\n\"provider\": {\"a\": \"sk_hidden\"}}", ":2: a value has the wrong type"},
		"no object":    {configFile, `"sk_hidden"`, ":1: a value has the wrong type"},
		"missing file": {configFile, "{\"key\": \"sk_hidden\",\n\"model\": \"{file:absent}\"}", ":2: open "},
		"logins":       {authFile, "{\n\"a\": sk_hidden}", ":2: not valid JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t, files{tt.file: tt.text})
			_, err := opencode.LoadAccount(h.env)
			wantFault(t, err, fault.InvalidConfig, filepath.Join(h.dir, tt.file)+tt.want)
			if strings.Contains(err.Error(), "hidden") {
				t.Errorf("error quotes the key: %v", err)
			}
		})
	}
}

func TestChooseModel(t *testing.T) {
	recents := files{
		configFile: `{"disabled_providers": ["off"]}`,
		authFile:   `{"off": {"type": "api"}, "on": {"type": "api"}}`,
		recentsFile: `{"recent": [{"providerID": "off", "modelID": "m"}, {"providerID": "gone", "modelID": "m"}, 7,
			{"providerID": "on", "modelID": "a/b"}]}`,
	}
	for name, tt := range map[string]struct {
		content         files
		preferred, want job.Model
		refusal         string
	}{
		"preferred":       {content: files{configFile: `{"model": "a/b"}`}, preferred: "c/d", want: "c/d"},
		"usable recent":   {content: recents, want: "on/a/b"},
		"none":            {refusal: "--model provider/model"},
		"damaged recents": {content: files{recentsFile: "{"}, refusal: "no model is chosen"},
		"no provider":     {preferred: "big", refusal: "not of the form"},
		"a flag":          {preferred: "--attach/x", refusal: "not of the form"},
		"two lines":       {preferred: "a/b\nc", refusal: "not of the form"},
		"disabled":        {content: recents, preferred: "off/m", refusal: "off is disabled"},
		"not enabled":     {content: files{configFile: `{"enabled_providers": []}`}, preferred: "a/b", refusal: "a is disabled"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := newHome(t, tt.content).load().ChooseModel("", tt.preferred)
			if got != tt.want {
				t.Errorf("ChooseModel() = %q, %v, want %q", got, err, tt.want)
			}
			if tt.refusal != "" {
				wantFault(t, err, fault.InvalidConfig, tt.refusal)
			}
		})
	}
}

func TestSecrets(t *testing.T) {
	h := newHome(t, files{
		configFile: `{
			"provider": {
				"a": {"options": {"apiKey": "{file:~/key}", "baseURL": "https://me:url-password@a.test/v1?key=query-key&v=2",
					"headers": {"Authorization": "Bearer header-token", "X-Api-Key": "{env:ODD}", "X-Title": "harmless"}}},
				"b": {"env": ["B_PASS"], "options": {"apiKey": "lm-studio"}}
			},
			"mcp": {"c": {"environment": {"C_TOKEN": "mcp-token"}}}
		}`,
		"key":              "file-key\n",
		".aws/credentials": "[default]\naws_secret_access_key = cloud-key\n",
		authFile:           `{"d": {"type": "oauth", "access": "old-access", "refresh": "old-refresh"}, "e": {"type": "wellknown", "key": "NAME", "token": "known-token"}}`,
	}, "ODD=odd-value", "B_PASS=named-variable", "OPENAI_API_KEY=variable-key", "AWS_REGION=eu-central-1")
	account := h.load()
	write(t, h.dir, files{authFile: `{"d": {"type": "oauth", "access": "new-access"}, "f": {"type": "api", "key": "login-key"}}`})

	want := []string{
		"Bearer header-token", "cloud-key", "file-key", "header-token", "known-token", "login-key", "mcp-token", "named-variable",
		"new-access", "odd-value", "old-access", "old-refresh", "query-key", "url-password", "variable-key",
	}
	if diff := cmp.Diff(want, account.Secrets()); diff != "" {
		t.Errorf("Secrets() (-want +got):\n%s", diff)
	}
}

func TestPricedAndHasLogin(t *testing.T) {
	config := func(provider string) files { return files{configFile: `{"provider": {"acme": ` + provider + `}}`} }
	for name, tt := range map[string]struct {
		model         job.Model
		content       files
		env           string
		priced, login bool
	}{
		"listed":         {model: "acme/big", priced: true},
		"no price":       {model: "acme/beta", env: "ROADRUNNER_KEY=k", login: true},
		"another's key":  {model: "other/m", env: "ROADRUNNER_KEY=k"},
		"guessed key":    {model: "other/m", env: "OTHER_API_KEY=k", login: true},
		"stored key":     {model: "acme/big", content: files{authFile: `{"acme": {"type": "api"}}`}, priced: true, login: true},
		"subscription":   {model: "acme/big", content: files{authFile: `{"acme": {"type": "oauth"}}`}, login: true},
		"own price":      {model: "acme/beta", content: config(`{"models": {"beta": {"cost": {"input": 1}}}}`), priced: true},
		"own server":     {model: "acme/m", content: config(`{"options": {"baseURL": "http://a.test"}}`), login: true},
		"unset key":      {model: "acme/m", content: config(`{"options": {"baseURL": "http://a.test", "apiKey": "{env:UNSET}"}}`)},
		"hosted, free":   {model: "opencode/free", priced: true, login: true},
		"hosted, paid":   {model: "opencode/paid", priced: true},
		"cloud profiles": {model: "amazon-bedrock/m", content: files{".aws/credentials": ""}, login: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t, tt.content, tt.env)
			write(t, h.dir, files{catalogueFile: catalogue})
			w := h.worker()
			if priced, login := w.Priced(tt.model), w.HasLogin(tt.model); priced != tt.priced || login != tt.login {
				t.Errorf("priced, login = %v, %v, want %v, %v", priced, login, tt.priced, tt.login)
			}
		})
	}
}

func TestCatalogueIsCutOncePerVersion(t *testing.T) {
	h := newHome(t, files{catalogueFile: catalogue})
	w, path := h.worker(), filepath.Join(h.dir, catalogueFile)
	info, err := os.Stat(path)
	must(t, err)
	w.Priced("acme/big")

	write(t, h.dir, files{catalogueFile: strings.Repeat(" ", len(catalogue))})
	must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	if !w.Priced("acme/big") {
		t.Error("a catalogue of the same size and time was read again")
	}
	write(t, h.dir, files{catalogueFile: "{}"})
	if w.Priced("acme/big") {
		t.Error("a changed catalogue was not read again")
	}
}
