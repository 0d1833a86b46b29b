package contract

import (
	"encoding/json"
	"testing"

	"remit/internal/change"
)

// Missions store and hash this form.
func TestDefaultPolicyAsJSON(t *testing.T) {
	const want = `{"scope":["**"],"review":{"by":"worker","rounds":5,"probe_tests":true},` +
		`"limits":{"timeout":"45m","turns":30,"steps":500,"cost_usd":10,"parallel":4,"agent_apply":true}}`
	if got, err := json.Marshal(DefaultPolicy()); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestPolicyWithholds(t *testing.T) {
	policy := Policy{AllowSecrets: Patterns{"testdata"}}
	for path, want := range map[change.Path]bool{
		".env": true, "certs/a.pem": true, "testdata/a.pem": false, ".env.example": false, "a.go": false,
	} {
		if got := policy.Withholds(path); got != want {
			t.Errorf("Withholds(%q) = %t", path, got)
		}
	}
}
