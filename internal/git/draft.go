package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/change"
)

// A Draft can read all the objects of a user's repository. It keeps new objects in a directory of its
// own until [Draft.Publish].
type Draft struct {
	// Store works on the objects without any of the user's configuration, so that nothing influences a merge.
	Store Store
	// User works on the same objects with the user's configuration, attributes and filters.
	User Repo

	origin Repo
}

// Draft makes a draft of r, whose directory is its work tree, at the absolute path dir.
func (r Repo) Draft(ctx context.Context, dir string) (Draft, error) {
	objects, errObjects := r.line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	gitDir, errDir := r.line(ctx, "rev-parse", "--absolute-git-dir")
	format, errFormat := r.line(ctx, "rev-parse", "--show-object-format")
	filters, errFilters := r.withOwnFilters(ctx)
	if err := errors.Join(errObjects, errDir, errFormat, errFilters); err != nil {
		return Draft{}, err
	}
	d := Draft{Store: OpenStore(dir), origin: r}
	d.User = filters.with("--git-dir=" + gitDir).withEnv("GIT_OBJECT_DIRECTORY=" + d.Store.Objects())
	config := storeConfig + "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = " + format + "\n"
	return d, Init(dir, map[string]string{"objects/info/alternates": quote(objects) + "\n", "config": config})
}

// withOwnFilters returns an r whose filters always run in r's own work tree, even when git is given
// another. A filter may be a script in the repository, and a worker's version of that script must
// never run.
func (r Repo) withOwnFilters(ctx context.Context) (Repo, error) {
	out, err := r.output(ctx, nil, "config", "-z", "--get-regexp", `^filter\..+\.(clean|smudge|process)$`)
	if err != nil && !answeredNo(err) {
		return r, err
	}
	const enterWorkTree = `cd "$REMIT_WORK_TREE" || exit; ` +
		`unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY; `
	wrapped := r.withEnv("REMIT_WORK_TREE=" + r.dir)
	for i, record := range records(out) {
		key, command, _ := strings.Cut(record, "\n")
		// Git LFS must stay where git starts it, because it reads only as many bytes
		// as the file of that name has there. See copyToTemp in
		// https://github.com/git-lfs/git-lfs/blob/v3.3.0/lfs/gitfilter_clean.go
		if command != "" && !strings.HasPrefix(command, "git-lfs ") {
			command = enterWorkTree + command
		}
		variable := fmt.Sprint("REMIT_FILTER_", i)
		wrapped = wrapped.withEnv(variable + "=" + command).with("--config-env=" + key + "=" + variable)
	}
	return wrapped, nil
}

// withIndex returns an r whose index is at path, and holds every file.
func (r Repo) withIndex(path string) Repo {
	// A split index would write its shared part into the repository.
	return r.withEnv("GIT_INDEX_FILE="+path).
		with("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
}

// Add stores the files at paths in dir, and returns their ids. It stores them as git add would in a
// checkout of tree from which the removed paths have been deleted. dir must hold nothing else, and
// must lie in a scratch directory, because an index is written beside it.
func (d Draft) Add(
	ctx context.Context, tree change.Tree, dir string, paths, removed []change.Path,
) (map[change.Path]ID, error) {
	r := d.User.Over(dir).withIndex(dir+".index").with("-c", "core.safecrlf=false")
	if err := r.run(ctx, nil, nil, "read-tree", "--no-recurse-submodules", string(tree)); err != nil {
		return nil, err
	}
	if len(removed) > 0 {
		err := r.run(ctx, terminated(removed, 0), nil, "update-index", "--force-remove", "-z", "--stdin")
		if err != nil {
			return nil, err
		}
	}
	if err := r.run(ctx, terminated(paths, 0), nil, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	out, err := r.output(ctx, nil, "ls-files", "--stage", "-z")
	ids := make(map[change.Path]ID, len(paths))
	for _, p := range paths {
		ids[p] = ""
	}
	for _, record := range records(out) {
		head, path, _ := strings.Cut(record, "\t")
		if _, wanted := ids[change.Path(path)]; wanted {
			ids[change.Path(path)] = ID(strings.Fields(head)[1]) // mode, id, stage
		}
	}
	return ids, err
}

// Commit stores a commit under the user's identity, and signs it if the user has set commit.gpgSign.
func (d Draft) Commit(ctx context.Context, tree change.Tree, parent ID, m change.Message) (ID, error) {
	args := []string{"commit-tree", "-p", string(parent), string(tree)}
	// Unlike git commit, commit-tree does not look at this setting.
	signs, err := d.User.line(ctx, "config", "--type=bool", "--default=false", "commit.gpgSign")
	if err != nil {
		return "", err
	}
	if signs == "true" {
		args = append(args, "--gpg-sign")
	}
	out, err := d.User.with("-c", "i18n.commitEncoding=UTF-8").output(ctx, strings.NewReader(m.String()), args...)
	return ID(strings.TrimSpace(out)), err
}

// Publish copies into the user's repository every object that tip needs and from does not. They arrive
// as one pack, which git sees whole or not at all.
func (d Draft) Publish(ctx context.Context, from, tip ID) error {
	pack, err := os.Create(filepath.Join(d.Store.dir, "outgoing.pack"))
	if err != nil {
		return err
	}
	defer pack.Close()
	revisions := terminated([]ID{tip, "^" + from}, '\n')
	if err := d.User.run(ctx, revisions, pack, "pack-objects", "--revs", "--quiet", "--stdout"); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return d.origin.run(ctx, pack, nil, "index-pack", "--stdin")
}
