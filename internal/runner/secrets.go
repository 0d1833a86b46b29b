package runner

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/debuglog"
	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// Redactor returns a redactor for every credential that a job in repo could
// come across: the environment's, OpenCode's, and those of its profile.
// The debug log learns of them too.
func (r *Runner) Redactor(repo string, policy contract.Policy) redact.Redactor {
	profile, _ := r.User.Profile(policy.Profile, repo)
	sources := r.sources(profile)
	for _, copied := range profile.Copy {
		for _, file := range filesToSearch(repo, copied) {
			sources = append(sources, redact.File(file.Display(), redact.FromPath(filepath.Join(repo, string(file)))...))
		}
	}
	debuglog.Hide(redact.Secrets(sources))
	return redact.Redactor{}.From(sources...)
}

// newRedactor returns the [Runner.Redactor] of w's job.
func (w jobWorkspace) newRedactor() redact.Redactor { return w.Redactor(w.site.Repo, w.site.Policy) }

// filesToSearch returns the files to search for credentials, for one path that a profile
// copies. For a directory, it adds the files that look like settings or secrets. It visits only
// the first entries, because the directory may be as large as a node_modules.
func filesToSearch(repo string, copied change.Path) []change.Path {
	files, budget := []change.Path{copied}, 2000
	_ = fs.WalkDir(os.DirFS(repo), string(copied), func(name string, e fs.DirEntry, err error) error {
		switch p := change.Path(name); {
		case err != nil, p == copied:
		case e.Name() == "node_modules" && e.IsDir(), e.Name() == "site-packages" && e.IsDir():
			return fs.SkipDir
		case p.SecretLike(), p.Named([]string{".*rc", "*secret*", "*credential*", "*.ini", "*.conf", "*.properties"}):
			files = append(files, p)
		}
		budget--
		if budget == 0 {
			return fs.SkipAll
		}
		return nil
	})
	return files
}

// sources returns the credentials of the environment, of OpenCode and of the profiles. It
// leaves out those in files that a profile copies from a repository.
func (r *Runner) sources(profiles ...config.Profile) []redact.Source {
	var (
		passed []string
		files  []redact.Source
	)
	for _, profile := range profiles {
		passed = append(passed, profile.Env...)
		for _, file := range slices.Concat(profile.SetupRead, profile.Read) {
			files = append(files, redact.File(file, redact.FromPath(file)...))
		}
	}
	return slices.Concat(redact.Variables(r.Environ, passed), r.Account.Sources(), files)
}

// Credentials names the variables that a job's profile passes on, and that now hold a credential.
func (r *Runner) Credentials(repo string, policy contract.Policy) []string {
	profile, _ := r.User.Profile(policy.Profile, repo)
	return slices.DeleteFunc(slices.Clone(profile.Env), func(name string) bool {
		return len(redact.FromVariables(r.Environ, []string{name})) == 0
	})
}

// CheckCredentials returns an error if a variable that held one of j's credentials is not set here.
// Without its value, Remit could not recognise that credential in j's change.
func (r *Runner) CheckCredentials(j *job.Job) error {
	unset := lists.Filter(j.Credentials, func(name string) bool { return environ.Get(r.Environ, name) == "" })
	if len(unset) == 0 {
		return nil
	}
	return fault.New(fault.InvalidConfig, "job %s was given the credential %s, which is not set here", j.ID, unset[0]).
		WithHint("set %s as it was, so that Remit can keep it out of the change and of what it shows", unset[0])
}

// ScrubSession deletes a job's OpenCode session if it holds a credential, as it
// does once a tool has printed one or a provider has quoted one. The next turn
// then starts afresh.
func (r *Runner) ScrubSession(site Site) error {
	dir, known := r.data().Session(site.Job), r.Redactor(site.Repo, site.Policy).KnownOnly()
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !e.Type().IsRegular() || !unaffected(known, filepath.Join(dir, e.Name()))
	}) {
		return workspace.RemoveAll(dir)
	}
	return nil
}

// unaffected reports whether a file can be read, and r would leave it as it is.
func unaffected(r redact.Redactor, path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	before, after := crc32.NewIEEE(), crc32.NewIEEE()
	redacted := r.Writer(after)
	_, err = io.Copy(io.MultiWriter(before, redacted), f)
	return errors.Join(err, redacted.Close()) == nil && before.Sum32() == after.Sum32()
}

// Clean returns a function that makes untrusted text fit to store and to show.
func Clean(r redact.Redactor) func(string) string {
	return func(text string) string { return r.String(redact.Printable(text)) }
}
