package opencode

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// An sdkName is the npm package with which OpenCode 1 calls a provider.
type sdkName string

const (
	anthropicSDK  sdkName = "@ai-sdk/anthropic"
	azureSDK      sdkName = "@ai-sdk/azure"
	bedrockSDK    sdkName = "@ai-sdk/amazon-bedrock"
	compatibleSDK sdkName = "@ai-sdk/openai-compatible"
	copilotSDK    sdkName = "@ai-sdk/github-copilot"
	openaiSDK     sdkName = "@ai-sdk/openai"
	unknownSDK    sdkName = "unknown"
)

// An sdk holds an SDK's defaults: its address, the variable that overrides the address,
// and the variable for its key.
type sdk struct{ url, urlVariable, keyVariable string }

// sdks lists the SDKs that a gateway can serve. Each is built into OpenCode, obeys
// baseURL, and sends its key in a header.
var sdks = map[sdkName]sdk{
	anthropicSDK:  {"https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"},
	azureSDK:      {"https://${AZURE_RESOURCE_NAME}.openai.azure.com/openai", "", "AZURE_API_KEY"},
	bedrockSDK:    {"https://bedrock-runtime.${AWS_REGION}.amazonaws.com", "", "AWS_BEARER_TOKEN_BEDROCK"},
	compatibleSDK: {},
	copilotSDK:    {copilotAPI, "", ""},
	openaiSDK:     {"https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"},

	"@ai-sdk/alibaba":             {"https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "", "ALIBABA_API_KEY"},
	"@ai-sdk/cerebras":            {"https://api.cerebras.ai/v1", "", "CEREBRAS_API_KEY"},
	"@ai-sdk/cohere":              {"https://api.cohere.com/v2", "", "COHERE_API_KEY"},
	"@ai-sdk/deepinfra":           {"https://api.deepinfra.com/v1", "", "DEEPINFRA_API_KEY"},
	"@ai-sdk/gateway":             {"https://ai-gateway.vercel.sh/v3/ai", "", "AI_GATEWAY_API_KEY"},
	"@ai-sdk/google":              {"https://generativelanguage.googleapis.com/v1beta", "", "GOOGLE_GENERATIVE_AI_API_KEY"},
	"@ai-sdk/groq":                {"https://api.groq.com/openai/v1", "", "GROQ_API_KEY"},
	"@ai-sdk/mistral":             {"https://api.mistral.ai/v1", "", "MISTRAL_API_KEY"},
	"@ai-sdk/perplexity":          {"https://api.perplexity.ai", "", "PERPLEXITY_API_KEY"},
	"@ai-sdk/togetherai":          {"https://api.together.xyz/v1", "", "TOGETHER_API_KEY"},
	"@ai-sdk/vercel":              {"https://api.v0.dev/v1", "", "VERCEL_API_KEY"},
	"@ai-sdk/xai":                 {"https://api.x.ai/v1", "", "XAI_API_KEY"},
	"@openrouter/ai-sdk-provider": {"https://openrouter.ai/api/v1", "", "OPENROUTER_API_KEY"},
	"venice-ai-sdk-provider":      {"https://api.venice.ai/api/v1", "", "VENICE_API_KEY"},
}

// tokenMinters lists the providers for which OpenCode makes a token of its own, whatever their SDK.
var tokenMinters = []string{"google-vertex", "google-vertex-anthropic", "snowflake-cortex"}

// A Route says how a turn reaches its model through a gateway.
type Route struct {
	Upstream gateway.Upstream
	route
}

// An authorizer returns the credential for one request.
type authorizer = func(context.Context) (gateway.Credential, error)

type route struct {
	url       string
	authorize authorizer
	// login, if set, is the kind of login that OpenCode must believe it has.
	login *login
	// model is merged into the model's settings.
	model object
}

// listingTries is how often a route asks for OpenCode's catalogue. On a busy machine, version 2 gives up on its own start.
const listingTries = 3

// Route returns where OpenCode would send m's requests, and with which credential. It returns nil if the
// address is not known, if there is no login, or if authentication needs more than a header.
//
// If OpenCode does not say how it calls m, that is an error: to go on would hand the worker a login that a gateway could hold.
func (w Worker) Route(ctx context.Context, m job.Model) (*Route, error) {
	var o offer
	for range listingTries {
		if o = w.offer(m); o.incomplete == nil {
			return w.routeOf(ctx, o), nil
		}
	}
	return nil, fault.New(fault.Unavailable, "OpenCode did not list its models, so the gateway has no address for %s: %w", m, o.incomplete).
		WithHint("try again when the machine is less busy; gateway = false in the user config hands the worker your login instead")
}

func (w Worker) routeOf(ctx context.Context, o offer) *Route {
	l := w.Account.logins[o.provider.id]
	_, obeys := sdks[o.npm]
	if !obeys || !o.isListed && !o.isOwn || slices.Contains(tokenMinters, o.provider.id) || w.Account.manages(o.provider.id) {
		return nil
	}
	var r route
	key, usable := w.key(o, l)
	switch {
	case l.Type == oauth && o.provider.id == chatGPT:
		r = w.routeToChatGPT(l, w.address(o, l))
	case l.Type == oauth && o.provider.id == copilot:
		r = w.routeToCopilot(ctx, l, o)
	case l.Type == oauth && slices.Contains(builtInLogins, o.provider.id), !usable:
		return nil
	default:
		r.url = w.address(o, l)
		r.authorize = func(context.Context) (gateway.Credential, error) { return gateway.Credential{Key: key}, nil }
	}
	address, known := parseAddress(r.url)
	if !known || len(configSecrets("", encode(o.blockVia(r, Gate{})))) > 0 {
		return nil
	}
	return &Route{gateway.Upstream{URL: address, Authorize: o.withHeaders(r.authorize)}, r}
}

// builtInLogins are the providers whose OAuth login OpenCode implements itself. Any other takes a plugin.
var builtInLogins = []string{
	chatGPT, copilot, "azure", "azure-cognitive-services", "digitalocean", "gitlab", "opencode", "poe", "snowflake-cortex", "xai",
}

// key returns the API key that OpenCode would send. usable is false if OpenCode would send
// no request for lack of one.
func (w Worker) key(o offer, l login) (key string, usable bool) {
	options, vars := o.configured.Options, w.Account.variables(o.provider)
	names := o.keyVariables()
	i := slices.IndexFunc(names, func(name string) bool { return vars[name] != "" })
	switch {
	case options.APIKey != nil:
		return *options.APIKey, true
	case options.AuthToken != "":
		return "", true
	case l.Type == apiKey:
		return l.Key, true
	case i >= 0:
		return vars[names[i]], true
	case o.free():
		return "public", true
	}
	return "", o.npm == compatibleSDK && o.block != nil // The other SDKs insist on a key.
}

// keyVariables names the variables in which OpenCode looks for o's key, in order. No other
// secret may be sent to the provider.
func (o offer) keyVariables() []string {
	own, named := []string{sdks[o.npm].keyVariable}, slices.Concat(o.configured.Env, o.listed.Env)
	switch {
	case o.npm == bedrockSDK: // Its other variables are for signing requests.
		return own
	case cmp.Or(len(o.configured.Env), len(o.listed.Env)) == 1:
		return append(named[:1], own...)
	case len(named) == 0 && o.isListed: // OpenCode's built-in listing does not name the variables.
		named = lists.Map(o.family(), func(name string) string {
			if strings.HasSuffix(name, "_") {
				return name + "API_KEY"
			}
			return name
		})
	}
	return append(own, lists.Filter(named, credentialVariable().MatchString)...)
}

// Login returns a name for the account under which m's requests are made. The name holds
// only 16 bits of a hash of the key, too few to confirm a guess.
func (w Worker) Login(m job.Model) job.Login {
	o, l := w.offer(m), w.Account.logins[ProviderOf(m)]
	key, _ := w.key(o, l)
	sum := sha256.Sum256(fmt.Append(nil, w.address(o, l), key, l.AccountID))
	return job.Login(fmt.Sprintf("%s@%x", o.provider.id, sum[:2]))
}

// Address returns where m's requests go, as far as that can be told without OpenCode.
func (w Worker) Address(m job.Model) (address *url.URL, known bool) {
	return parseAddress(w.address(w.offer(m), w.Account.logins[ProviderOf(m)]))
}

func parseAddress(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	return address, err == nil && address.Host != "" && !strings.Contains(text, "${")
}

var (
	variableInURL = lazy.Regexp(`\$\{([^}]+)\}`)
	azureHost     = lazy.Regexp(`^https://[^/]+\.openai\.azure\.com(/|$)`)
)

// address returns the base URL that OpenCode would use for o.
func (w Worker) address(o offer, l login) string {
	options, sdk, vars := o.configured.Options, sdks[o.npm], maps.Clone(w.Account.env)
	vars["AZURE_RESOURCE_NAME"] = cmp.Or(options.ResourceName, l.meta("resourceName"), vars["AZURE_RESOURCE_NAME"])
	vars["AWS_REGION"] = o.region
	vars["CLOUDFLARE_ACCOUNT_ID"] = cmp.Or(vars["CLOUDFLARE_ACCOUNT_ID"], l.meta("accountId"))
	if o.provider.id == "azure-cognitive-services" {
		sdk.url = "https://${AZURE_COGNITIVE_SERVICES_RESOURCE_NAME}.cognitiveservices.azure.com/openai"
		if !options.UseDeploymentBasedUrls {
			sdk.url += "/v1"
		}
	}
	if o.npm == bedrockSDK {
		o.baseURL = cmp.Or(o.baseURL, options.Endpoint)
	}
	template := cmp.Or(o.baseURL, o.apiOver(sdk), vars[sdk.urlVariable], sdk.url)
	base := variableInURL().ReplaceAllStringFunc(template, func(ref string) string {
		return cmp.Or(vars[variableInURL().FindStringSubmatch(ref)[1]], ref)
	})
	base = strings.TrimSuffix(base, "/")
	// These two SDKs add a version to their vendor's address. They would not add it to the gateway's.
	switch {
	case o.npm == anthropicSDK && base+"/v1" == sdk.url:
		return sdk.url
	case o.npm == azureSDK && azureHost().MatchString(base) && !options.UseDeploymentBasedUrls && !strings.HasSuffix(base, "/v1"):
		return base + "/v1?api-version=" + url.QueryEscape(cmp.Or(options.APIVersion, "v1"))
	}
	return base
}

// apiOver returns o.api if it outranks the URL variable of the SDK s, and otherwise "". Version 2 lists the
// SDK's default address as the api, and that outranks the variable only if the user has written it.
func (o offer) apiOver(s sdk) string {
	if o.api == s.url && (!o.isOwn || o.api != cmp.Or(o.configured.Models[o.name].Provider.API, o.configured.API)) {
		return ""
	}
	return o.api
}

// mergedHeaders are the headers in which an SDK adds its own values to the user's. They must
// stay in the worker's settings, or the gateway would overwrite what the SDK added.
var mergedHeaders = []string{"anthropic-beta", "user-agent"}

func isMerged(header string) bool { return slices.Contains(mergedHeaders, strings.ToLower(header)) }

// withHeaders returns an authorizer that adds the user's own headers, any of which may be a secret.
func (o offer) withHeaders(authorize authorizer) authorizer {
	own := http.Header{}
	if token := o.configured.Options.AuthToken; token != "" {
		own.Set("Authorization", "Bearer "+token)
	}
	for _, headers := range []map[string]string{o.configured.Options.Headers, o.headers} {
		for name, value := range headers {
			if !isMerged(name) {
				own.Set(name, value)
			}
		}
	}
	secrets := configSecrets("", encode(o.block))
	return func(ctx context.Context) (gateway.Credential, error) {
		c, err := authorize(ctx)
		all := own.Clone()
		maps.Copy(all, c.Header)
		return gateway.Credential{Key: c.Key, Header: all, Secrets: slices.Concat(c.Secrets, secrets)}, err
	}
}

// A Gate is a gateway as a worker sees it.
type Gate struct{ URL, Placeholder string }

// blockVia returns the provider's settings for a worker that uses route r. The gate replaces
// the address and the key, and the headers that the gateway adds are removed.
func (o offer) blockVia(r route, gate Gate) object {
	block := objectOf(encode(o.block))
	withoutHeaders := func(settings object, keys ...string) {
		for name := range decode[object](settings.at(keys...)) {
			if !isMerged(name) {
				settings.set(nil, append(keys, name)...)
			}
		}
	}
	withoutHeaders(block, "options", "headers")
	for _, keys := range [][]string{{"api"}, {"env"}, {"options", "authToken"}, {"options", "endpoint"}} {
		block.set(nil, keys...)
	}
	block.set(encode(gate.URL), "options", "baseURL")
	block.set(encode(gate.Placeholder), "options", "apiKey")
	if o.npm == bedrockSDK {
		block.set(encode(o.region), "options", "region") // It decides the model's prefix too.
	}
	model := objectOf(merge(encode(r.model), encode(objectOf(block.at("models", o.name)))))
	if o.isOwn || r.model != nil {
		withoutHeaders(model, "headers")
		model.set(nil, "provider", "api")
		block.set(encode(model), "models", o.name)
	}
	return block
}
