package job

import (
	"fmt"
	"time"

	"remit/internal/lists"
)

// A FaultKind says why a provider did not answer. Kinds are part of the public interface.
type FaultKind string

// The kinds.
const (
	RateLimit   FaultKind = "rate_limit"
	Overload    FaultKind = "overload"
	BadLogin    FaultKind = "login"
	Quota       FaultKind = "quota"
	BadRequest  FaultKind = "bad_request"
	Unreachable FaultKind = "unreachable"
)

// A ProviderFault is a provider's refusal of a request. The zero value is none.
type ProviderFault struct {
	Kind FaultKind `json:"kind"`
	// Status is the HTTP status of the response, if there was one.
	Status int `json:"status,omitempty"`
	// ResumeAt is when a rate limit ends, if the provider has said so.
	ResumeAt time.Time `json:"resume_at,omitzero"`
}

// Explain returns the cause of f in words, and what to do about it.
func (f ProviderFault) Explain() (cause, hint string) {
	const later = "try again later, or with another model"
	switch f.Kind {
	case RateLimit:
		cause, hint = "the provider's rate limit was reached", later
		if !f.ResumeAt.IsZero() {
			cause, hint = cause+", until "+f.until(), "try again then, or with another model"
		}
	case Overload:
		cause, hint = "the provider failed, or is overloaded", later
	case BadLogin:
		cause = "the provider refused the credentials"
		hint = "log in with opencode auth login, or correct the provider's key; remit doctor shows what Remit finds"
	case Quota:
		cause, hint = "the provider's quota is used up", "check the account's quota and billing, or choose another model"
	case BadRequest:
		cause, hint = "the provider refused the request", "check the model's name and the provider's settings in OpenCode"
	case Unreachable:
		return "the provider cannot be reached", "check the network, the proxy variables and the provider's baseURL"
	}
	if f.Status != 0 {
		cause += fmt.Sprintf(" (HTTP %d)", f.Status)
	}
	return cause, hint
}

func (f ProviderFault) until() string { return f.ResumeAt.UTC().Format(time.RFC3339) }

// Waiting says that a turn waits for f to end.
func (f ProviderFault) Waiting() string {
	return "it waits for the provider's rate limit to end, at " + f.until()
}

func (e Refused) apply(j *Job, _ Surroundings) { j.Fault = e.Fault }

// A Custody says who has held the provider's credential during a turn.
type Custody string

// The custodies.
const (
	ByGateway Custody = "gateway"
	InSandbox Custody = "sandbox"
)

// Custody returns [InSandbox] if any of j's turns was given the login, and is empty before the first.
func (j *Job) Custody() Custody {
	switch {
	case len(j.Turns) == 0:
		return ""
	case lists.All(j.Turns, func(t Turn) bool { return t.Custody == ByGateway }):
		return ByGateway
	}
	return InSandbox
}
