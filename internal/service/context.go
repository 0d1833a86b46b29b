package service

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"image"
	_ "image/gif" // These register their formats.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/opencode"
)

// The limits on a task's context: all its text, each image, and all its images.
const (
	MaxContext = 1 << 20
	maxImage   = 5 << 20
	maxImages  = 20 << 20
	maxPixels  = 64_000_000
)

func contextFits(documents []job.Document) error {
	var text, images int
	for _, d := range documents {
		text += len(d.Text)
		images += len(d.Image)
	}
	return cmp.Or(fits("the context", text, MaxContext), fits("the context's images", images, maxImages))
}

// ReadDocument reads background for a task: an image, or else text. Error messages refer to the input by name.
func ReadDocument(r io.Reader, name string) (d job.Document, err error) {
	const sniffed = 512
	buffered := bufio.NewReader(r)
	d.Name = filepath.Base(name)
	head, _ := buffered.Peek(sniffed) // An error comes again with the next read.
	format := opencode.ImageType(head)
	if format == "" || !slices.Contains(head, 0) { // Text may begin with "GIF89a".
		d.Text, err = config.ReadText(buffered, name, MaxContext)
		if err != nil && slices.Contains(head, 0) {
			err = fault.From(err).WithHint("pass UTF-8 text, or an image in PNG, JPEG, GIF or WebP")
		}
		return d, err
	}
	d.Image, err = io.ReadAll(io.LimitReader(buffered, maxImage+1))
	if len(d.Image) > maxImage {
		return d, fault.New(fault.TooLarge, "%s is larger than the limit of %d MiB for an image", name, maxImage>>20).
			WithHint("crop it, or scale it down")
	}
	if err == nil && format != "webp" && !isWhole(d.Image) {
		const damaged = "%s is a damaged image, or has over %d million pixels"
		return d, fault.New(fault.InvalidArgument, damaged, name, maxPixels/1_000_000).
			WithHint("save it again, or scale it down")
	}
	return d, err
}

func isWhole(data []byte) bool {
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || size.Width*size.Height > maxPixels {
		return false
	}
	_, _, err = image.Decode(bytes.NewReader(data))
	return err == nil
}

// ReadDocumentFile is [ReadDocument] on a file.
func ReadDocumentFile(path string) (job.Document, error) {
	f, err := os.Open(path)
	if err != nil {
		return job.Document{}, config.Unreadable(path, err)
	}
	defer f.Close()
	return ReadDocument(f, path)
}

// readBackground turns the background that an agent gives into documents. An
// entry is text, unless it is one line that names an existing file. That file
// is read, provided that it lies in the mission's repository, links
// followed, and is neither secret-like nor git's own.
func (s *Service) readBackground(m contract.Mission, entries []string) (documents []job.Document, err error) {
	for i, entry := range entries {
		d := job.Document{Name: fmt.Sprintf("note %d", i+1), Text: entry}
		if file, ok := s.namedFile(m.Repo, entry); ok {
			if d, err = readDocument(m, file); err != nil {
				return nil, err
			}
		}
		documents = append(documents, d)
		if err := contextFits(documents); err != nil {
			return nil, err
		}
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
	d, err := ReadDocumentFile(target)
	d.Name = name
	return d, err
}
