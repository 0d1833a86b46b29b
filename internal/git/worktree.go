package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
)

// Locate returns the absolute paths of the work tree and of the git directory
// that all its linked work trees share.
func (r Repo) Locate(ctx context.Context) (workTree, commonDir string, err error) {
	out, err := r.output(ctx, nil, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
	if err != nil {
		return "", "", err
	}
	// Either path may hold a newline.
	workTree, rest, ok := strings.Cut(strings.TrimSuffix(out, "\n"), "\n/")
	if !ok || !filepath.IsAbs(workTree) {
		return "", "", fmt.Errorf("git rev-parse: unexpected output %q", out)
	}
	return workTree, "/" + rest, nil
}

// Commit returns the commit that rev names, or [ErrMissing].
func (r Repo) Commit(ctx context.Context, rev string) (ID, error) {
	missing := fmt.Errorf("revision %q: %w", rev, ErrMissing)
	if strings.HasPrefix(rev, "^") || strings.Contains(rev, "\x00") {
		return "", missing
	}
	// A search by message would take the suffix for part of its text, and finds only commits anyway.
	if !strings.HasPrefix(rev, ":/") {
		rev += "^{commit}"
	}
	out, err := r.output(ctx, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", rev)
	// Despite --quiet, git dies if an upstream or a reflog entry does not exist.
	if answeredNo(err) || err != nil && ctx.Err() == nil && strings.Contains(rev, "@{") {
		return "", missing
	}
	return ID(strings.TrimSpace(out)), err
}

// Settings are the parts of the configuration that shape a work tree.
type Settings struct {
	// FileMode says that the executable bits of files can be trusted.
	FileMode bool
	// CRLF says that a checkout may convert files that have no attributes.
	CRLF bool
	// Sparse says that tracked files may be missing on purpose.
	Sparse bool
	// ExcludesFile is the path of the user's own ignore rules. It need not exist.
	ExcludesFile string
	// MetadataConfig is the text of [Metadata.Config].
	MetadataConfig string
}

// Settings reads the configuration. The directory of r must be the work tree.
func (r Repo) Settings(ctx context.Context) (Settings, error) {
	out, err := r.output(ctx, nil, "config", "-z", "--get-regexp",
		`^(core\.(filemode|autocrlf|eol|excludesfile|sparsecheckout)|`+metadataKeys+`)$`)
	if err != nil && !answeredNo(err) {
		return Settings{}, err
	}
	values := map[string]string{"core.filemode": "true", "core.excludesfile": "~/.config/git/ignore"}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		values["core.excludesfile"] = filepath.Join(dir, "git", "ignore")
	}
	var metadata strings.Builder
	for _, record := range records(out) {
		key, value, ok := strings.Cut(record, "\n")
		if !ok {
			value = "true"
		}
		values[key] = value
		if metadataKey().MatchString(key) {
			metadata.WriteString(configEntry(key, value))
		}
	}
	isOn := func(key string) bool {
		return !slices.Contains([]string{"", "0", "false", "no", "off", "input"}, strings.ToLower(values[key]))
	}
	excludes := values["core.excludesfile"]
	if rest, ok := strings.CutPrefix(excludes, "~/"); ok {
		excludes = filepath.Join(os.Getenv("HOME"), rest)
	} else if !filepath.IsAbs(excludes) {
		excludes = filepath.Join(r.dir, excludes)
	}
	return Settings{
		FileMode:       isOn("core.filemode"),
		CRLF:           isOn("core.autocrlf") || strings.EqualFold(values["core.eol"], "crlf"),
		Sparse:         isOn("core.sparsecheckout"),
		ExcludesFile:   excludes,
		MetadataConfig: metadata.String(),
	}, nil
}

// A Listed path is in the index, or is neither tracked nor ignored.
type Listed struct {
	Path change.Path
	// Mode is the index's, and zero for an untracked path.
	Mode Mode
	// Repository marks a submodule or an untracked repository.
	Repository bool
}

// List returns each path once. Tracked paths need not exist in the work tree.
func (r Repo) List(ctx context.Context) ([]Listed, error) {
	out, err := r.output(ctx, nil, "ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	lines := records(out)
	listed := make([]Listed, 0, len(lines))
	for _, line := range lines {
		if path, untracked := strings.CutPrefix(line, "? "); untracked {
			path, repository := strings.CutSuffix(path, "/")
			listed = append(listed, Listed{Path: change.Path(path), Repository: repository})
			continue
		}
		head, path, _ := strings.Cut(line, "\t")
		mode := parseMode(head[len("H "):len("H 100644")])
		listed = append(listed, Listed{change.Path(path), mode, mode == Submodule})
	}
	// A path in conflict is listed once for each side.
	return slices.CompactFunc(listed, func(a, b Listed) bool { return a.Path == b.Path }), nil
}
