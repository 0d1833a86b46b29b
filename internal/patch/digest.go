package patch

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
)

// A Digest identifies the edits of a patch, regardless of where in the tree they are made.
type Digest string

// DigestOf returns the digest of a patch, which must include the content of binary files. Two patches
// have the same digest if their changed and context lines are the same byte for byte, and they change
// the files' modes in the same way. Line numbers and file names do not count.
func DigestOf(r io.Reader) (Digest, error) {
	var files []string
	file := sha256.New()
	endFile := func() {
		files = append(files, hex.EncodeToString(file.Sum(nil)))
		file.Reset()
	}
	var (
		lines   = bufio.NewReaderSize(r, maxLineBytes)
		inBody  bool // the file's headers are over
		counts  bool // the current line is part of the digest
		midLine bool // the last read ended within a line
	)
	for {
		part, err := lines.ReadSlice('\n')
		begins := func(prefix string) bool { return bytes.HasPrefix(part, []byte(prefix)) }
		switch {
		case midLine: // The rest of a long line counts if its beginning did.
		case begins("diff --git "):
			endFile()
			inBody, counts = false, false
		case begins("@@ "):
			file.Write([]byte("@@\n"))
			inBody, counts = true, false
		default:
			inBody = inBody || begins("GIT binary patch")
			counts = inBody || slices.ContainsFunc([]string{"new ", "old mode ", "deleted "}, begins)
		}
		if counts {
			file.Write(part)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		midLine = errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !midLine {
			return "", err
		}
	}
	endFile()
	slices.Sort(files)
	sum := sha256.Sum256([]byte(strings.Join(files, "")))
	return Digest(hex.EncodeToString(sum[:])), nil
}
