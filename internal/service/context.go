package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
)

// ReadContext turns the background that an agent gives into documents. An
// entry is text, unless it is one line that names an existing file. That file
// is read, provided that it lies in the repository of c's mission, links
// followed, and is neither secret-like nor git's own.
func (s *Service) ReadContext(ctx context.Context, c Caller, entries []string) ([]job.Document, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	db, err := s.store(ctx)
	if err != nil {
		return nil, err
	}
	m, err := c.mission(ctx, db.Reader)
	if err != nil {
		return nil, err
	}
	var documents []job.Document
	size := 0
	for i, entry := range entries {
		d := job.Document{Name: fmt.Sprintf("note %d", i+1), Text: entry}
		if file, ok := s.namedFile(m.Repo, entry); ok {
			if d, err = readDocument(m, file); err != nil {
				return nil, err
			}
		}
		size += len(d.Text)
		if err := fits("the context", size, MaxContext); err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	return documents, nil
}

// namedFile returns the absolute path of the file that entry names, if it does.
func (s *Service) namedFile(repo, entry string) (string, bool) {
	file := strings.TrimSpace(entry)
	if strings.Contains(file, "\n") {
		return "", false
	}
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = filepath.Join(s.Home(), rest)
	} else if !filepath.IsAbs(file) {
		file = filepath.Join(repo, file)
	}
	info, err := os.Stat(file)
	return file, err == nil && !info.IsDir()
}

func readDocument(m contract.Mission, file string) (job.Document, error) {
	refuse := func(why string) (job.Document, error) {
		return job.Document{}, fault.New(fault.InvalidArgument, "the context names the file %s, which %s", file, why).
			WithHint("pass the text that the worker should see, in place of the path")
	}
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return refuse("cannot be followed")
	}
	name, err := filepath.Rel(m.Repo, target)
	if err != nil || !filepath.IsLocal(name) {
		return refuse("lies outside the repository " + m.Repo)
	}
	withholds, given := m.Terms.Policy.Withholds, strings.TrimPrefix(file, m.Repo+"/")
	if withholds(change.Path(name)) || withholds(change.Path(given)) || change.Path(name).InGit() {
		return refuse("may hold secrets")
	}
	// Opening a pipe would block.
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
		return refuse("is not a regular file")
	}
	text, err := config.ReadTextFile(target, MaxContext)
	return job.Document{Name: name, Text: text}, err
}
