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

// patchHead is how much of a patch is read before any of it is shown, so that
// only a longer one can fail half way.
const patchHead = 1 << 20

func (a *app) printPatch(ctx context.Context, write patchWriter, ref string, req service.DiffRequest) error {
	if !a.json && !term.IsTerminal(int(a.stdout.file.Fd())) {
		req.Binary = true
		_, err := write(ctx, a.stdout.file, ref, req)
		return err
	}
	var j api.Job // It is set by the time that the pipe ends.
	rest, sink := io.Pipe()
	defer rest.Close()
	go func() {
		var err error
		j, err = write(ctx, sink, ref, req)
		sink.CloseWithError(err)
	}()
	result := func(text string) api.Diff {
		return api.Diff{Job: j.ID, Text: text, Base: j.Base, Tree: j.Tree, Changes: j.Changes}
	}
	head, err := io.ReadAll(io.LimitReader(rest, patchHead))
	// The head is more than a pager can have swallowed if it fails to run, so the text can begin again.
	text := func() *bufio.Reader { return bufio.NewReader(io.MultiReader(bytes.NewReader(head), rest)) }
	switch {
	case err != nil:
		return err
	case a.json && len(head) < patchHead:
		return printJSON(a, result(string(head)))
	case a.json:
		return printLongDiff(a.stdout.file, text(), result)
	case len(head) == 0:
		a.stderr.Println(noChange(j, req))
		return nil
	}
	pageErr := a.stdout.page(func(yield func(string) bool) {
		for lines := text(); ; {
			var line string
			if line, err = lines.ReadString('\n'); line == "" || !yield(display.PatchLine(strings.TrimSuffix(line, "\n"))) {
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

// scanCharacters is a [bufio.SplitFunc] that takes all it has, short of a character that may go on.
func scanCharacters(data []byte, atEOF bool) (size int, token []byte, err error) {
	size = len(data)
	for i := max(0, size-utf8.UTFMax); i < size && !atEOF; i++ {
		if !utf8.FullRune(data[i:]) {
			size = i
		}
	}
	if size == 0 {
		return 0, nil, nil
	}
	return size, data[:size], nil
}
