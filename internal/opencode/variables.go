package opencode

import (
	"os"
	"slices"
	"strings"
)

// families are the prefixes of the variables that a provider's SDK reads,
// where its name does not give them away or the catalogue lists only some.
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

var vertexFamily = []string{"GOOGLE_VERTEX_", "GOOGLE_CLOUD_", "GOOGLE_APPLICATION_CREDENTIALS", "GCLOUD_PROJECT", "GCP_PROJECT", "VERTEX_"}

// credentialFiles maps the variables that name a cloud SDK's files to where,
// if anywhere, the SDK looks in the home directory. A turn has another home.
var credentialFiles = map[string]string{
	"AWS_CONFIG_FILE":                ".aws/config",
	"AWS_SHARED_CREDENTIALS_FILE":    ".aws/credentials",
	"AWS_WEB_IDENTITY_TOKEN_FILE":    "",
	"GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud/application_default_credentials.json",
}

func isCredentialFile(variable string) bool {
	_, ok := credentialFiles[variable]
	return ok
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

func (p provider) reads(variable string) bool {
	named := slices.Concat(p.configured.Env, p.listed.Env)
	own := strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(p.id)) + "_"
	// Without its base URL, a gateway's key and the code would go to the vendor.
	if slices.Contains(named, variable) || variable == own+"BASE_URL" {
		return true
	}
	prefixes, known := families[p.id]
	if !known && len(named) == 0 {
		prefixes = []string{own}
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}
