package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/service"
)

// A patchWriter writes a job's change in one format.
type patchWriter func(context.Context, io.Writer, string, service.DiffRequest) (api.Job, error)

// patchHead is how many bytes of a patch are read before any is shown. A shorter patch is therefore shown
// whole or not at all.
const patchHead = 1 << 20

// piped reports whether a patch goes to a program or a file, which needs it exact.
func (a *app) piped() bool { return !a.json && !term.IsTerminal(int(a.stdout.file.Fd())) }

func (a *app) printPatch(ctx context.Context, writer patchWriter, ref string, req service.DiffRequest) error {
	req.Binary = a.piped()
	var j api.Job // It is set by the time that the text ends.
	write := func(w io.Writer) (err error) {
		j, err = writer(ctx, w, ref, req)
		return err
	}
	if !a.json {
		return a.showPatch(write, func() { a.stderr.Println(noChange(j, req)) })
	}
	head, rest, err := beginPatch(write)
	defer rest.Close()
	switch {
	case err != nil:
		return err
	case len(head) < patchHead:
		return printJSON(a, api.DiffOf(j, string(head)))
	}
	result := func(text string) api.Diff { return api.DiffOf(j, text) }
	return printLongDiff(a.stdout.file, io.MultiReader(bytes.NewReader(head), rest), result)
}

// beginPatch runs write in the background. It returns the first [patchHead] bytes of the output, and a reader
// of the rest, which the caller must close.
func beginPatch(write func(io.Writer) error) (head []byte, rest io.ReadCloser, err error) {
	rest, sink := io.Pipe()
	go func() { sink.CloseWithError(write(sink)) }()
	head, err = io.ReadAll(io.LimitReader(rest, patchHead))
	return head, rest, err
}

// showPatch prints the patch that write produces: byte for byte into a pipe, and in colour through the pager
// on a terminal. On a terminal it calls ifEmpty if the patch is empty.
func (a *app) showPatch(write func(io.Writer) error, ifEmpty func()) error {
	if a.piped() {
		return write(a.stdout.file)
	}
	head, rest, err := beginPatch(write)
	defer rest.Close()
	if err != nil {
		return err
	}
	if len(head) == 0 {
		ifEmpty()
		return nil
	}
	// If the pager fails to run, page iterates again. Such a pager cannot have consumed more than the head, so
	// starting again from the head loses nothing.
	text := func() *bufio.Reader { return bufio.NewReader(io.MultiReader(bytes.NewReader(head), rest)) }
	pageErr := a.stdout.page(func(yield func(string) bool) {
		lines := text()
		for {
			var line string
			line, err = lines.ReadString('\n')
			if line == "" || !yield(display.PatchLine(strings.TrimSuffix(line, "\n"))) {
				return
			}
		}
	})
	if errors.Is(err, io.EOF) {
		return pageErr
	}
	return cmp.Or(err, pageErr)
}

// printLongDiff prints the JSON of a diff while its text is read. The text comes
// first, since result knows the other fields only afterwards.
func printLongDiff(w io.Writer, text io.Reader, result func(text string) api.Diff) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, `{"text":"`)
	parts := bufio.NewScanner(text)
	parts.Split(scanCharacters)
	for parts.Scan() {
		quoted, _ := encodeJSON(parts.Text(), "") // Any string encodes.
		if _, err := out.WriteString(quoted[len(`"`) : len(quoted)-len("\"\n")]); err != nil {
			return err
		}
	}
	if err := parts.Err(); err != nil {
		fmt.Fprintln(out) // The object stays open, so that nobody takes it for whole.
		return errors.Join(err, out.Flush())
	}
	others, err := encodeJSON(result(""), "")
	fmt.Fprint(out, `",`, strings.Replace(strings.TrimPrefix(others, "{"), `"text":"",`, "", 1))
	return errors.Join(err, out.Flush())
}

// scanCharacters is a [bufio.SplitFunc] that returns all of data, except for an incomplete character at the
// end.
func scanCharacters(data []byte, atEOF bool) (size int, token []byte, err error) {
	size = len(data)
	for i := max(0, size-utf8.UTFMax); i < size; i++ {
		if !atEOF && !utf8.FullRune(data[i:]) {
			size = i
		}
	}
	if size == 0 {
		return 0, nil, nil
	}
	return size, data[:size], nil
}
