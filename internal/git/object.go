package git

import (
	"bufio"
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

// One signature makes a commit's id depend on its content alone.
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

// describe returns one field, as git-cat-file(1) names it, of each of ids that r has.
func describe[S ~string](ctx context.Context, r Repo, field string, ids []S) (values []S, err error) {
	out, err := r.output(ctx, terminated(ids, '\n'), "cat-file", "--batch-check=%("+field+")")
	for line := range strings.Lines(out) {
		if !strings.Contains(line, " ") { // or else it says "missing"
			values = append(values, S(strings.TrimSuffix(line, "\n")))
		}
	}
	return values, err
}

// A Reader reads objects through processes that it starts when it needs them,
// and no more than are in use at once. It is safe for concurrent use.
type Reader struct {
	start func() (*coprocess, error)

	mu   sync.Mutex
	idle []*coprocess
}

// Reader returns a reader of r's objects. The caller must close it.
func (r Repo) Reader(ctx context.Context) *Reader {
	// With --buffer git answers only after "flush", so no pipe fills up.
	return &Reader{start: func() (*coprocess, error) {
		return r.start(ctx, "cat-file", "--batch-command", "--buffer")
	}}
}

// Close ends the processes. No read may be under way, or follow.
func (r *Reader) Close() {
	for _, git := range r.idle {
		_ = git.finish() // Every answer has been read in full.
	}
}

// borrow returns a process for the caller alone.
func (r *Reader) borrow() (git *coprocess, err error) {
	r.mu.Lock()
	if last := len(r.idle) - 1; last >= 0 {
		git, r.idle = r.idle[last], r.idle[:last]
	}
	r.mu.Unlock()
	if git == nil {
		return r.start()
	}
	return git, nil
}

// A Visitor takes the content of an entry, which is valid only during the call.
type Visitor func(e Entry, size int64, content io.Reader) error

// ReadBlobs is [Reader.Read] with a process of its own.
func (r Repo) ReadBlobs(ctx context.Context, entries []Entry, visit Visitor) error {
	reader := r.Reader(ctx)
	defer reader.Close()
	return reader.Read(entries, visit)
}

// Read visits each entry in turn, and stops at the first error.
func (r *Reader) Read(entries []Entry, visit Visitor) error {
	if len(entries) == 0 {
		return nil
	}
	git, err := r.borrow()
	if err != nil {
		return err
	}
	for _, e := range entries {
		fmt.Fprintln(git.in, "contents", e.ID)
	}
	fmt.Fprintln(git.in, "flush")
	err = git.in.Flush()
	for i := 0; i < len(entries) && err == nil; i++ {
		err = readObject(git.out, entries[i], visit)
	}
	if err != nil {
		return git.abort(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, git)
	return nil
}

func readObject(out *bufio.Reader, e Entry, visit Visitor) error {
	header, err := out.ReadString('\n')
	if err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, err)
	}
	// The header is the id, and then the type and the size, or "missing".
	size, err := strconv.ParseInt(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]), 10, 64)
	if err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, ErrMissing)
	}
	c := &content{io.LimitedReader{R: out, N: size}}
	if err := visit(e, size, c); err != nil {
		return err
	}
	// A newline follows the content, so this also fails if git was cut short.
	if _, err := out.Discard(int(c.N) + 1); err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, err)
	}
	return nil
}

// Tree returns what a tree holds, by name and in git's order.
func (r *Reader) Tree(id ID) (entries []Entry, err error) {
	var raw strings.Builder
	err = r.Read([]Entry{{Object: Object{Directory, id}}}, func(_ Entry, _ int64, content io.Reader) error {
		_, err := io.Copy(&raw, content)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Each entry is a mode in octal, a space, a name, a NUL and an id in binary.
	for rest, size := raw.String(), len(id)/2; rest != ""; rest = rest[size:] {
		var mode, name string
		mode, rest, _ = strings.Cut(rest, " ")
		name, rest, _ = strings.Cut(rest, "\x00")
		if len(rest) < size || parseMode(mode) == 0 {
			return nil, fmt.Errorf("object %s is not a tree", id)
		}
		entries = append(entries, Entry{change.Path(name), Object{parseMode(mode).canonical(), ID(hex.EncodeToString([]byte(rest[:size])))}})
	}
	return entries, nil
}
