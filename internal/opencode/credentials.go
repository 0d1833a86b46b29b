package opencode

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/redact"
)

var (
	credentialField    = lazy.Regexp(`(?i)(key|key_?id|token|secret|password|credentials?|auth|authorization|cookie)$`)
	harmlessField      = lazy.Regexp(`(?i)cache_?key$`)
	credentialVariable = lazy.Regexp(`_(KEY|APIKEY|KEY_ID|TOKEN|SECRET|PAT)$|_BEARER_TOKEN_`)
)

// Secrets returns the credentials of all [Account.Sources].
func (a Account) Secrets() []string { return redact.Secrets(a.Sources()) }

// Sources returns the credentials in the user's settings, logins, environment
// and cloud SDK files, for any provider.
//
// Each call reads the logins again, because OpenCode rotates tokens while it
// runs; those seen at loading are kept too.
func (a Account) Sources() []redact.Source {
	logins, _ := a.readLogins() // If the file is being rewritten, a.secrets still has the earlier logins.
	sources := append(slices.Clone(a.secrets), a.loginSource(logins))
	for _, name := range slices.Sorted(maps.Keys(a.env)) {
		if credentialVariable().MatchString(name) || strings.HasSuffix(name, "_BASE_URL") {
			sources = append(sources, redact.Variables([]string{name + "=" + a.env[name]}, nil)...)
		}
	}
	for name, usual := range credentialFiles {
		path := cmp.Or(a.env[name], within(a.env["HOME"], usual))
		if text, err := os.ReadFile(path); err == nil {
			sources = append(sources, redact.File(path, redact.FromFile(text)...))
		}
	}
	for _, config := range a.settings.Providers {
		// OpenCode takes a provider's only variable for its key, whatever the name.
		if names := decode[[]string](config["env"]); len(names) == 1 {
			sources = append(sources, redact.Variable(names[0], a.env[names[0]]))
		}
	}
	return sources
}

func (a Account) loginSource(logins map[string]login) redact.Source {
	if a.env[authContent] != "" {
		return redact.Variable(authContent, loginSecrets(logins)...)
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(logins)), func(l login) bool { return l.row != "" }) {
		return redact.Source{Name: "OpenCode's logins", Secrets: loginSecrets(logins)}
	}
	return redact.File(a.authFile(), loginSecrets(logins)...)
}

// holding labels secrets as having come from s.
func (s source) holding(secrets []string) redact.Source {
	if s.name == configContent {
		return redact.Variable(s.name, secrets...)
	}
	return redact.File(s.name, secrets...)
}

func loginSecrets(logins map[string]login) []string {
	var secrets []string
	for _, l := range logins {
		secrets = append(secrets, l.Token, l.Access, l.Refresh)
		if l.Type != wellKnown { // The Key of such a login is only the name of a variable.
			secrets = append(secrets, l.Key)
		}
	}
	return secrets
}

// configSecrets returns the credentials in the value of a field, at any depth.
func configSecrets(field string, value json.RawMessage) []string {
	text := decode[string](value)
	secrets := redact.FromEnviron([]string{"URL=" + text})
	if text != "" && credentialField().MatchString(field) && !harmlessField().MatchString(field) {
		secrets = append(secrets, text)
		if _, token, ok := strings.Cut(text, " "); ok && strings.HasSuffix(strings.ToLower(field), "authorization") {
			secrets = append(secrets, token)
		}
	}
	for name, member := range decode[object](value) {
		secrets = append(secrets, configSecrets(name, member)...)
	}
	for _, element := range decode[[]json.RawMessage](value) {
		secrets = append(secrets, configSecrets(field, element)...)
	}
	return secrets
}

// families lists, by provider, the prefixes of the variables that its SDK reads. A provider is here if the
// prefixes do not follow from its name, or if the catalogue lists only some of its variables.
var families = map[string][]string{
	"alibaba":                 {"DASHSCOPE_API_KEY"},
	"amazon-bedrock":          {"AWS_"},
	"azure":                   {"AZURE_"},
	"cloudflare-ai-gateway":   {"CLOUDFLARE_"},
	"cloudflare-workers-ai":   {"CLOUDFLARE_"},
	"fireworks-ai":            {"FIREWORKS_API_KEY"},
	"github-copilot":          {"GITHUB_TOKEN"},
	"google":                  {"GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_", "GEMINI_API_KEY"},
	"google-vertex":           vertexFamily,
	"google-vertex-anthropic": vertexFamily,
	"huggingface":             {"HF_TOKEN"},
	"moonshotai":              {"MOONSHOT_API_KEY"},
	"opencode":                {"OPENCODE_API_KEY"},
	"opencode-go":             {"OPENCODE_API_KEY"},
	"sap-ai-core":             {"AICORE_"},
	"togetherai":              {"TOGETHER_API_KEY"},
	"vercel":                  {"AI_GATEWAY_API_KEY"},
	"zai":                     {"ZHIPU_API_KEY"},
	"zai-coding-plan":         {"ZHIPU_API_KEY"},
	"zhipuai":                 {"ZHIPU_API_KEY"},
}

var vertexFamily = []string{
	"GOOGLE_VERTEX_", "GOOGLE_CLOUD_", "GOOGLE_APPLICATION_CREDENTIALS", "GCLOUD_PROJECT", "GCP_PROJECT", "VERTEX_",
}

// credentialFiles maps each variable that names a cloud SDK's file to the file's default path in the
// home directory, if it has one. A turn has another home, so it must be given the path.
var credentialFiles = map[string]string{
	"AWS_CONFIG_FILE":                ".aws/config",
	"AWS_SHARED_CREDENTIALS_FILE":    ".aws/credentials",
	"AWS_WEB_IDENTITY_TOKEN_FILE":    "",
	"GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud/application_default_credentials.json",
}

// variables returns those of the user's variables that belong to p.
func (a Account) variables(p provider) environment {
	env := environment{}
	for name, value := range a.env {
		if value != "" && p.reads(name) {
			env[name] = value
		}
	}
	for name, usual := range credentialFiles {
		if env[name] != "" || usual == "" || !p.reads(name) {
			continue
		}
		path := within(a.env["HOME"], usual)
		if _, err := os.Stat(path); err == nil {
			env[name] = path
		}
	}
	return env
}

// prefix is how the variables of most providers begin.
func (p provider) prefix() string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(p.id)) + "_"
}

func (p provider) family() []string {
	prefixes, known := families[p.id]
	if !known && len(p.configured.Env)+len(p.listed.Env) == 0 {
		return []string{p.prefix()}
	}
	return prefixes
}

func (p provider) reads(variable string) bool {
	// The base URL counts too. Without it, the key for a company's proxy, and the code, would go to the vendor.
	if slices.Contains(slices.Concat(p.configured.Env, p.listed.Env), variable) || variable == p.prefix()+"BASE_URL" {
		return true
	}
	return slices.ContainsFunc(p.family(), func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}
