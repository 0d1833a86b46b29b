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

// A Digest identifies what a patch does, wherever it does so.
type Digest string

// DigestOf reads a patch that has the content of its binary files. Two patches have one
// digest if their changed and context lines are the same byte for byte, and so is
// what happens to each file's mode. The numbers of lines and the names of files do not count.
func DigestOf(r io.Reader) (Digest, error) {
	var files []string
	file, inBody, lines := sha256.New(), false, bufio.NewReaderSize(r, maxLineBytes)
	endFile := func() {
		files = append(files, hex.EncodeToString(file.Sum(nil)))
		file.Reset()
	}
	for whole, counts := true, false; ; {
		part, err := lines.ReadSlice('\n')
		begins := func(prefix string) bool { return bytes.HasPrefix(part, []byte(prefix)) }
		switch {
		case !whole: // It goes on as it began.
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
		whole = err == nil
		if errors.Is(err, io.EOF) {
			break
		} else if !whole && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
	endFile()
	slices.Sort(files)
	sum := sha256.Sum256([]byte(strings.Join(files, "")))
	return Digest(hex.EncodeToString(sum[:])), nil
}
