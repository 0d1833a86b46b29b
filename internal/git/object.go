package git

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"remit/internal/change"
)

// An ID names an object, in hexadecimal.
type ID string

// EmptyTree exists in every SHA-1 repository.
const EmptyTree change.Tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// IsSHA1 reports whether id could belong to a SHA-1 repository.
func (id ID) IsSHA1() bool { return len(id) == 2*sha1.Size }

// A Mode is the kind of an entry in a tree.
type Mode uint32

// The zero Mode means that there is no entry.
const (
	Directory  Mode = 0o040000
	Regular    Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
	Submodule  Mode = 0o160000
)

// IsFile reports whether m is [Regular] or [Executable].
func (m Mode) IsFile() bool { return m == Regular || m == Executable }

// canonical drops the permissions that old versions of git recorded for a file.
func (m Mode) canonical() Mode {
	const kind, ownerExecutes = 0o170000, 0o100
	switch {
	case m&kind != Regular&kind:
		return m
	case m&ownerExecutes != 0:
		return Executable
	}
	return Regular
}

func parseMode(octal string) Mode {
	m, _ := strconv.ParseUint(octal, 8, 32) // Git prints nothing else here.
	return Mode(m)
}

// An Object is what a tree holds at a path. The zero Object is nothing.
type Object struct {
	Mode Mode
	ID   ID
}

// Exists reports whether o is something.
func (o Object) Exists() bool { return o.Mode != 0 }

// An Entry is an object at its path.
type Entry struct {
	Path change.Path
	Object
}

// HashBlob returns the SHA-1 id of the blob that is the next size bytes of r.
// If r has fewer, the error is [io.EOF].
func HashBlob(r io.Reader, size int64) (ID, error) {
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	n, err := (&content{io.LimitedReader{R: r, N: size}}).WriteTo(h)
	if err == nil && n < size {
		err = io.EOF
	}
	return ID(hex.EncodeToString(h.Sum(nil))), err
}

// content is the bytes of one object in a longer stream.
type content struct{ io.LimitedReader }

// WriteTo spares [io.Copy] a buffer for each object.
func (c *content) WriteTo(w io.Writer) (int64, error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	// The ReadFrom of a file would bring a buffer of its own.
	return io.CopyBuffer(struct{ io.Writer }{w}, &c.LimitedReader, buffer[:])
}

type copyBuffer [pipeBuffer]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// ValidPath reports whether git would check out an entry at p. It would not
// where a part of p is empty, "." or "..", or means .git on some file system.
func ValidPath(p change.Path) bool {
	for name := range strings.SplitSeq(string(p), "/") {
		// HFS+ ignores format characters, and NTFS trailing dots and spaces.
		folded := strings.TrimRight(strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1
			}
			return unicode.ToLower(r)
		}, name), ". ")
		if name == "" || name == "." || name == ".." || folded == ".git" || folded == "git~1" {
			return false
		}
	}
	return true
}

// A fixed signature makes a commit's id depend on its content alone.
const (
	signerName  = "Remit"
	signerEmail = "remit@localhost"
	signedAt    = "946684800 +0000"
	signature   = signerName + " <" + signerEmail + "> " + signedAt
)

// CommitTree stores a commit of tree. The parent may be empty, or else r must have it.
func (r Repo) CommitTree(ctx context.Context, tree change.Tree, parent ID, message string) (ID, error) {
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		r = r.withEnv(who+"_NAME="+signerName, who+"_EMAIL="+signerEmail, who+"_DATE="+signedAt)
	}
	args := []string{"commit-tree", "-m", message, string(tree)}
	if parent != "" {
		args = append(args, "-p", string(parent))
	}
	out, err := r.output(ctx, nil, args...)
	return ID(strings.TrimSpace(out)), err
}

// ErrMissing reports an object or a revision that the repository lacks.
var ErrMissing = errors.New("not in the repository")

// Files lists everything in a commit, apart from directories.
func (r Repo) Files(ctx context.Context, commit ID) ([]Entry, error) {
	return r.listTree(ctx, "-r", string(commit))
}

// Lookup returns what tree holds at path, which may be nothing.
func (r Repo) Lookup(ctx context.Context, tree change.Tree, path change.Path) (Object, error) {
	if !ValidPath(path) {
		return Object{}, nil
	}
	entries, err := r.listTree(ctx, string(tree), "--", ":(literal)"+string(path))
	if len(entries) == 0 {
		return Object{}, err
	}
	return entries[0].Object, nil
}

func (r Repo) listTree(ctx context.Context, args ...string) ([]Entry, error) {
	out, err := r.output(ctx, nil, append([]string{"ls-tree", "-z", "--full-tree"}, args...)...)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, record := range records(out) {
		head, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(head) // mode, type, id
		entries = append(entries, Entry{change.Path(path), Object{parseMode(fields[0]), ID(fields[2])}})
	}
	return entries, nil
}

// Present returns those of ids that the repository has.
func (r Repo) Present(ctx context.Context, ids ...ID) ([]ID, error) {
	return describe(ctx, r, "objectname", ids)
}

// describe returns one field of each object among ids that r has. field is an atom of git-cat-file(1),
// such as "objectsize".
func describe[S ~string](ctx context.Context, r Repo, field string, ids []S) (values []S, err error) {
	out, err := r.output(ctx, terminated(ids, '\n'), "cat-file", "--batch-check=%("+field+")")
	for line := range strings.Lines(out) {
		if !strings.Contains(line, " ") { // The line of an absent object is "ID missing".
			values = append(values, S(strings.TrimSuffix(line, "\n")))
		}
	}
	return values, err
}
