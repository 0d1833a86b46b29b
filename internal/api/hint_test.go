package api

import (
	"encoding/json"
	"testing"

	"remit/internal/fault"
)

func TestAHintNamesToolsToAnAgent(t *testing.T) {
	for _, tt := range []struct{ hint, full, brief string }{
		{"remit wait ab3k7m2q, or remit stop ab3k7m2q", "job_wait(job: ab3k7m2q), or job_stop(job: ab3k7m2q)", ""},
		{"remit show b-ab3k7m2q lists its jobs", "job_wait(job: b-ab3k7m2q, timeout_seconds: 0) lists its jobs", ""},
		{"remit diff JOB gives it", "job_read(job: JOB, part: diff) gives it", ""},
		{"remit logs shows it; remit doctor checks", "job_read(part: log) shows it; remit doctor checks", ""},
		{"remit list --all lists them", "job_list(all: true) lists them", ""},
		{`remit revise ab3k7m2q "…" --interrupt, or not`, `job_revise(job: ab3k7m2q, interrupt: true, text: "…"), or not`, ""},
		{`start one with remit run "…"`, "start one with job_start", ""},
		{"then remit review ab3k7m2q", "then job_revise(job: ab3k7m2q)", ""},
		{"remit apply ab3k7m2q", "job_apply(job: ab3k7m2q)", "job_accept(job: ab3k7m2q, apply: true)"},
		{"remit run --base ab3k7m2q", "job_start(base: ab3k7m2q)", "job_start(depends_on: [ab3k7m2q])"},
		{"remit run --check, or", "mission_open(checks: […]), or", "job_start(checks: […]), or"},
		{
			"remit lease grant m-ab3k7m2q --role reviewer",
			"lease_grant(mission: m-ab3k7m2q, role: reviewer)", "remit lease grant m-ab3k7m2q --role reviewer",
		},
		// The owner's steps stay commands.
		{hint: "remit revise ab3k7m2q --extend has"},
		{hint: `remit accept ab3k7m2q --waive F1 --waive test --reason "…"`},
		{hint: "remit mission amend m-ab3k7m2q --reload"},
		{hint: "remit revise b-ab3k7m2q"},
		{hint: "remit land ab3k7m2q, or .remit.toml"},
	} {
		if tt.full == "" {
			tt.full = tt.hint
		}
		if tt.brief == "" {
			tt.brief = tt.full
		}
		if full, brief := FullSet.Word(tt.hint), BriefSet.Word(tt.hint); full != tt.full || brief != tt.brief {
			t.Errorf("%s\n\tgives %s\n\tand   %s", tt.hint, full, brief)
		}
	}
}

func TestAnErrorsNextIsTheFirstStepOfItsHint(t *testing.T) {
	for hint, want := range map[string]string{
		"remit revise ab3k7m2q runs it": `{"command":"remit revise ab3k7m2q","tool":"job_revise","arguments":{"lease":"l-1","job":"ab3k7m2q"}}`,
		"remit wait ab3k7m2q, or stop":  `{"command":"remit wait ab3k7m2q","tool":"job_wait","arguments":{"job":"ab3k7m2q"}}`,
		`or: remit accept ab3k7m2q --waive F1 --reason "…"; then`: `{"command":"remit accept ab3k7m2q --waive F1 --reason \"…\"",` +
			`"tool":null,"arguments":{}}`,
		"remit accept ab3k7m2q first":         `{"command":"remit accept ab3k7m2q","tool":"job_wait","arguments":{"job":"ab3k7m2q"}}`,
		"run remit doctor; if it finds":       `{"command":"remit doctor","tool":null,"arguments":{}}`,
		"try again once remit land has ended": "null",
		"remit show JOB names the batch":      "null",
	} {
		got, err := json.Marshal(FullSet.WordError(fault.New(fault.WrongState, "no").WithHint("%s", hint), "l-1").Next)
		if err != nil || string(got) != want {
			t.Errorf("%s: %s, %v", hint, got, err)
		}
	}
}
