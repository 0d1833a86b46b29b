package opencode

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"remit/internal/gateway"
)

const (
	copilot    = "github-copilot"
	copilotAPI = "https://api.githubcopilot.com"
	// noHost makes OpenCode's own request for Copilot's models fail before it is sent.
	// That one request would not go through the gateway.
	noHost = "invalid:port"
)

// routeToCopilot returns the route for a Copilot login, whose token is sent as it is. Like OpenCode, it
// asks Copilot which API the model speaks. Without an answer it assumes Copilot's own SDK.
func (w Worker) routeToCopilot(ctx context.Context, l login, o offer) route {
	base := cmp.Or(l.meta("apiEndpoint"), copilotAPI)
	if l.EnterpriseURL != "" && base == copilotAPI {
		host := strings.TrimPrefix(strings.TrimPrefix(l.EnterpriseURL, "https://"), "http://")
		base = "https://copilot-api." + strings.TrimSuffix(host, "/")
	}
	r := route{
		url: cmp.Or(o.baseURL, base), login: &login{Type: oauth, EnterpriseURL: noHost},
		model: object{"provider": encode(object{"npm": encode(copilotSDK)})},
		authorize: func(context.Context) (gateway.Credential, error) {
			header := http.Header{"Authorization": {"Bearer " + l.Refresh}}
			return gateway.Credential{Header: header, Secrets: []string{l.Refresh}}, nil
		},
	}
	header := http.Header{
		"Authorization":        {"Bearer " + l.Refresh},
		"User-Agent":           {"opencode/" + w.Tools.Version},
		"X-Github-Api-Version": {"2026-06-01"},
	}
	body, _ := fetch(ctx, http.MethodGet, strings.TrimSuffix(r.url, "/")+"/models", header, "")
	for _, m := range decode[struct{ Data []copilotModel }](body).Data {
		if m.ID == o.id {
			m.describe(r.model)
		}
	}
	if decode[sdkName](r.model.at("provider", "npm")) == anthropicSDK && o.baseURL == "" {
		r.url += "/v1"
	}
	return r
}

type copilotModel struct {
	ID           string
	Endpoints    []string `json:"supported_endpoints"`
	Capabilities struct {
		Limits struct {
			Context int `json:"max_context_window_tokens"`
			Input   int `json:"max_prompt_tokens"`
			Output  int `json:"max_output_tokens"`
		}
	}
	Billing struct {
		// Prices are in cents for each Batch tokens.
		Prices struct {
			Batch   float64 `json:"batch_size"`
			Default struct {
				Input  float64 `json:"input_price"`
				Output float64 `json:"output_price"`
				Cache  float64 `json:"cache_price"`
			}
		} `json:"token_prices"`
	}
}

// describe writes m's SDK, limits and prices into a model's settings.
func (m copilotModel) describe(model object) {
	if slices.Contains(m.Endpoints, "/v1/messages") {
		model.set(encode(anthropicSDK), "provider", "npm")
	}
	if l := m.Capabilities.Limits; l.Input > 0 && l.Output > 0 {
		model["limit"] = encode(map[string]int{"context": cmp.Or(l.Context, l.Input), "input": l.Input, "output": l.Output})
	}
	if p := m.Billing.Prices; p.Batch > 0 {
		dollars := 1e6 / p.Batch / 100 // for a million tokens
		model["cost"] = encode(map[string]float64{
			"input": p.Default.Input * dollars, "output": p.Default.Output * dollars, "cache_read": p.Default.Cache * dollars,
		})
	}
}
