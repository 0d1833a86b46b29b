package config

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"remit/internal/fault"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// wantFault checks an error's code, and parts of its message and its hint.
func wantFault(t *testing.T, err error, code fault.Code, message, hint string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error, want %q", message)
	} else if e := fault.From(err); e.Code != code || !strings.Contains(e.Message, message) || e.Hint == "" || !strings.Contains(e.Hint, hint) {
		t.Errorf("got  %s: %s (%s)\nwant %s: %s (%s)", e.Code, e.Message, e.Hint, code, message, hint)
	}
}

func TestReadTextAsPeopleSaveIt(t *testing.T) {
	for _, want := range []string{"", "Fix the café 🙂\nnow\n", "Почини поиск\n", "一覧の検索を修正してください\n"} {
		windows := strings.ReplaceAll(want, "\n", "\r\n")
		for name, saved := range map[string]string{
			"UTF-8":             want,
			"CR":                strings.ReplaceAll(want, "\n", "\r"),
			"BOM and CRLF":      "\uFEFF" + windows,
			"UTF-16LE with BOM": inUTF16("\uFEFF"+windows, binary.LittleEndian),
			"UTF-16BE with BOM": inUTF16("\uFEFF"+windows, binary.BigEndian),
		} {
			if got, err := ReadText(strings.NewReader(saved), "task", 1000); err != nil || got != want {
				t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
			}
		}
	}
}

func TestReadTextNamesTheBadLine(t *testing.T) {
	const unmarked = "task:1: this is binary data, or UTF-16 without a byte order mark"
	for saved, want := range map[string]string{
		"a\r\ncaf\xe9\n":                         "task:2: this line is not UTF-8",
		"one\ntwo\nthree\x00!":                   "task:3: this is binary",
		"one\ntwo\nthree\x00":                    "task:3: this is binary",
		"\x89PNG\r\n\x1a\n\x00\x00\x00\x0d":      "task:1: this line is not UTF-8",
		"\uFEFFa\r\ncaf\xe9\n":                   "task:2: this line is not UTF-8",
		inUTF16("café\r\n", binary.LittleEndian): unmarked,
		inUTF16("café\r\n", binary.BigEndian):    unmarked,
	} {
		_, err := ReadText(strings.NewReader(saved), "task", 1000)
		wantFault(t, err, fault.InvalidArgument, want, "UTF-8")
	}
}

func TestReadTextLimit(t *testing.T) {
	if got, err := ReadText(strings.NewReader("1234"), "task", 4); err != nil || got != "1234" {
		t.Errorf("at the limit: got %q, %v", got, err)
	}
	_, err := ReadText(rand.Reader, "task", 256<<10)
	wantFault(t, err, fault.TooLarge, "task is larger than the limit of 256 KiB", "")
}

func TestReadTextFile(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadTextFile(filepath.Join(dir, "task.md"), 10)
	wantFault(t, err, fault.NotFound, "task.md does not exist", "")
	_, err = ReadTextFile(dir, 10)
	wantFault(t, err, fault.InvalidArgument, "is a directory", "")

	if locked := filepath.Join(dir, "locked"); os.Geteuid() != 0 {
		must(t, os.WriteFile(locked, nil, 0))
		_, err = ReadTextFile(locked, 10)
		wantFault(t, err, fault.InvalidArgument, "locked cannot be read: permission denied", "")
	}

	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	fmt.Fprint(w, "piped")
	must(t, w.Close())
	if got, err := ReadTextFile(fmt.Sprintf("/dev/fd/%d", r.Fd()), 10); err != nil || got != "piped" {
		t.Errorf("a pipe: got %q, %v", got, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
