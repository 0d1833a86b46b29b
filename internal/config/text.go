package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"remit/internal/fault"
)

// ReadText returns the text in r as UTF-8 with LF line ends and no byte order
// mark. It takes UTF-8 and UTF-16, and reads at most one byte past limit.
// Errors call the input name.
func ReadText(r io.Reader, name string, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return "", unreadable(name, err)
	}
	if int64(len(data)) > limit {
		return "", tooLarge(name, limit)
	}
	if order := utf16Order(data); order != nil {
		data = fromUTF16(data, order)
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
		return "", unreadable(path, err)
	}
	defer f.Close()
	return ReadText(f, path, limit)
}

func tooLarge(name string, limit int64) error {
	return fault.New(fault.TooLarge, "%s is larger than the limit of %s", name, humanize.IBytes(uint64(limit))).
		WithHint("check that this is the right file, or shorten it")
}

func unreadable(name string, err error) error {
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
			return fault.New(fault.InvalidArgument, "%s:%d: this is binary data, not text", name, number).
				WithHint("check that this is the right file, and save it as plain UTF-8 text")
		case !utf8.ValidString(line):
			return fault.New(fault.InvalidArgument, "%s:%d: this line is neither UTF-8 nor UTF-16", name, number).
				WithHint("save the file as UTF-8")
		}
	}
	return nil
}

// utf16Order returns the byte order of data, or nil if it is not UTF-16.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return binary.BigEndian
	case len(data)%2 != 0, bytes.IndexByte(data, 0) < 0:
		return nil
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if readsAsText(data, order) {
			return order
		}
	}
	return nil
}

// readsAsText reports whether data, taken as UTF-16, has no control codes and
// is mostly in the scripts that Unicode numbers lowest, or in those and CJK.
func readsAsText(data []byte, order binary.ByteOrder) bool {
	const endOfAlphabets = 0x0900
	var alphabetic, spaces int
	for i := 0; i < len(data); i += 2 {
		switch unit := order.Uint16(data[i:]); {
		case unit == ' ', unit == '\n':
			spaces++
			alphabetic++
		case unit < '\t':
			return false
		case unit < endOfAlphabets:
			alphabetic++
		}
	}
	// Any ASCII pair is some CJK character, so UTF-8 with a stray NUL must
	// not pass as CJK.
	return alphabetic > len(data)/4 || spaces > 0 && !utf8.Valid(data)
}

// fromUTF16 converts data to UTF-8. What is malformed stays so, for
// [checkText] to report with its line.
func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	const malformed = 0xFF
	text := make([]byte, 0, len(data))
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r == utf8.RuneError {
				break
			}
			data = data[2:]
		}
		text = utf8.AppendRune(text, r)
	}
	if len(data) > 0 {
		text = append(text, malformed)
	}
	return text
}
