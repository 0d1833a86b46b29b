package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"remit/internal/fault"
)

// ReadText returns the text in r as UTF-8 with LF line ends and no byte order
// mark. It takes UTF-8, and UTF-16 that begins with such a mark. It reads at
// most one byte past limit. Errors call the input name.
func ReadText(r io.Reader, name string, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return "", Unreadable(name, err)
	}
	if int64(len(data)) > limit {
		return "", tooLarge(name, limit)
	}
	// Nop leaves faulty UTF-8 as it is, for checkText to report with its line.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", Unreadable(name, err)
	}
	text := strings.ReplaceAll(strings.TrimLeft(string(data), "\uFEFF"), "\r\n", "\n")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	if err := checkText(text, name); err != nil {
		return "", err
	}
	if int64(len(text)) > limit {
		return "", tooLarge(name, limit)
	}
	return text, nil
}

// ReadTextFile is [ReadText] on a file, which may be a pipe such as
// /dev/stdin. A missing one is [fault.NotFound].
func ReadTextFile(path string, limit int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", Unreadable(path, err)
	}
	defer f.Close()
	return ReadText(f, path, limit)
}

func tooLarge(name string, limit int64) error {
	return fault.New(fault.TooLarge, "%s is larger than the limit of %s", name, humanize.IBytes(uint64(limit))).
		WithHint("check that this is the right file, or shorten it")
}

// Unreadable turns the error from reading a file that a user has named into a [fault.Error].
func Unreadable(name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return fault.New(fault.NotFound, "%s does not exist", name).WithHint("check the path")
	case errors.Is(err, syscall.EISDIR):
		return fault.New(fault.InvalidArgument, "%s is a directory", name).WithHint("name a text file")
	}
	return fault.New(fault.InvalidArgument, "%s cannot be read: %w", name, err).
		WithHint("check the file and its permissions")
}

func checkText(text, name string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch {
		case strings.ContainsRune(line, 0):
			const cause = "this is binary data, or UTF-16 without a byte order mark"
			return fault.New(fault.InvalidArgument, "%s:%d: %s", name, number, cause).
				WithHint("check that this is the right file, and save it as plain UTF-8 text")
		case !utf8.ValidString(line):
			return fault.New(fault.InvalidArgument, "%s:%d: this line is not UTF-8", name, number).
				WithHint("save the file as UTF-8")
		}
	}
	return nil
}
