package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	n, err := io.CopyBuffer(h, io.LimitReader(r, size), buffer[:])
	if err == nil && n < size {
		err = io.EOF
	}
	return ID(hex.EncodeToString(h.Sum(nil))), err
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

// signature makes a commit's id depend on its content alone.
const signature = "Remit <remit@localhost> 946684800 +0000"

// WriteCommit adds a commit to the SHA-1 repository at gitDir, without running
// git. The same arguments always give the same id. The parent may be empty.
func WriteCommit(gitDir string, tree change.Tree, parent ID, message string) (ID, error) {
	body := fmt.Sprintf("tree %s\n", tree)
	if parent != "" {
		body += fmt.Sprintf("parent %s\n", parent)
	}
	body += fmt.Sprintf("author %s\ncommitter %[1]s\n\n%s\n", signature, message)
	object := fmt.Appendf(nil, "commit %d\x00%s", len(body), body)
	id := fmt.Sprintf("%x", sha1.Sum(object))
	if err := writeLoose(filepath.Join(gitDir, "objects", id[:2]), id[2:], object); err != nil {
		return "", fmt.Errorf("write commit: %w", err)
	}
	return ID(id), nil
}

func writeLoose(dir, name string, object []byte) error {
	var packed bytes.Buffer
	z := zlib.NewWriter(&packed)
	_, err := z.Write(object)
	if err := errors.Join(err, z.Close(), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "tmp_obj_")
	if err != nil {
		return err
	}
	_, err = packed.WriteTo(f)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), filepath.Join(dir, name))
}
