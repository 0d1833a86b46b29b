package runner

import (
	"os"
	"path/filepath"
	"slices"

	"remit/internal/contract"
	"remit/internal/redact"
)

// Redactor returns a redactor for every credential that a job in repo could
// come across: the environment's, OpenCode's, and those of its profile.
func (r *Runner) Redactor(repo string, policy contract.Policy) redact.Redactor {
	secrets := slices.Concat(redact.FromEnviron(r.Environ), r.Account.Secrets())
	profile, _ := r.User.Profile(policy.Profile, repo)
	secrets = append(secrets, redact.FromVariables(r.Environ, profile.Env)...)
	files := slices.Clone(profile.SetupRead)
	for _, file := range profile.Copy {
		files = append(files, filepath.Join(repo, string(file)))
	}
	for _, file := range files {
		// What cannot be read here cannot be read by the job.
		if text, err := os.ReadFile(file); err == nil {
			secrets = append(secrets, redact.FromFile(text)...)
		}
	}
	return redact.New(secrets...)
}

// Clean returns a function that makes untrusted text fit to store and to show.
func Clean(r redact.Redactor) func(string) string {
	return func(text string) string { return r.String(redact.Printable(text)) }
}
