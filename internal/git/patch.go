package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
)

// PatchOptions shape the output of [Repo.Patch].
type PatchOptions struct {
	// Only, unless empty, and Except select paths. A directory covers all below it.
	Only, Except []change.Path
	// Binary includes the content of binary files, which git apply needs.
	Binary bool
	// Stat prints a summary in place of the patch.
	Stat bool
}

// largeFile is the size above which a file is not worth holding in memory.
// To compare a text file, git takes nearly four times its size.
const largeFile = 4 << 20

// streaming returns an r that never holds a large file in memory. Its patches show such a file as binary.
func (r Repo) streaming() Repo {
	return r.with("-c", "core.bigFileThreshold="+strconv.Itoa(largeFile),
		"-c", "core.packedGitWindowSize=4m", "-c", "core.packedGitLimit=16m")
}

// Patch writes the difference between two trees in the form that git apply takes.
// Large text files that are added or deleted come last, and are streamed.
func (r Repo) Patch(ctx context.Context, w io.Writer, from, to change.Tree, o PatchOptions) error {
	r = r.with("-c", "core.quotePath=false")
	if o.Stat {
		return r.run(ctx, nil, w, o.command(from, to, "--stat")...)
	}
	opaque, err := r.plainPatch(ctx, w, from, to, o)
	if err != nil || len(opaque) == 0 {
		return err
	}
	large, err := r.largeTexts(ctx, from, to, opaque)
	if err != nil {
		return err
	}
	for _, text := range large {
		o.Except = append(slices.Clip(o.Except), text.path)
	}
	format := "--patch"
	if o.Binary {
		format = "--binary"
	}
	if err := r.run(ctx, nil, w, o.command(from, to, format)...); err != nil {
		return err
	}
	for _, text := range large {
		if err := r.patchLargeText(ctx, w, from, to, text); err != nil {
			return err
		}
	}
	return nil
}

func (o PatchOptions) command(from, to change.Tree, formats ...string) []string {
	args := append([]string{"diff-tree", "-r", "--find-renames"}, formats...)
	args = append(args, string(from), string(to), "--")
	for _, p := range o.Only {
		args = append(args, ":(literal)"+string(p))
	}
	for _, p := range o.Except {
		args = append(args, ":(literal,exclude)"+string(p))
	}
	return args
}

// plainPatch handles the usual case with one process: if the change has only small text files, it
// writes the patch. Otherwise it writes nothing, and returns the paths of the binary or large files.
// The path of a renamed file is empty.
func (r Repo) plainPatch(
	ctx context.Context, w io.Writer, from, to change.Tree, o PatchOptions,
) ([]change.Path, error) {
	git, err := r.streaming().start(ctx, o.command(from, to, "--numstat", "-z", "--patch")...)
	if err != nil {
		return nil, err
	}
	// An empty record ends the counts. The record of a rename is followed by two more, with its paths.
	var opaque []change.Path
	for {
		record, _ := git.out.ReadString(0) // Git's status tells why it ended.
		record = strings.TrimSuffix(record, "\x00")
		if record == "" {
			break
		}
		if path, ok := strings.CutPrefix(record, "-\t-\t"); ok {
			opaque = append(opaque, change.Path(path))
		}
	}
	if len(opaque) > 0 {
		return opaque, git.abort(nil)
	}
	if _, err := git.out.WriteTo(w); err != nil {
		return nil, git.abort(err)
	}
	return nil, git.finish()
}

// A largeText is a large text file that a patch adds or deletes.
type largeText struct {
	path  change.Path
	id    ID
	added bool
	lines int
}

// largeTexts returns the large text files among paths that the change adds or deletes.
func (r Repo) largeTexts(ctx context.Context, from, to change.Tree, paths []change.Path) ([]largeText, error) {
	deltas, err := r.Deltas(ctx, from, to, FilesOnly)
	if err != nil {
		return nil, err
	}
	var candidates []largeText
	var ids []ID
	slices.Sort(paths)
	for i, d := range deltas {
		_, listed := slices.BinarySearch(paths, d.Path)
		// Leaving a file out of git's patch would leave out a directory of its name too.
		below := func(other Delta) bool { return other.Path != d.Path && other.Path.Within(d.Path) }
		if listed && d.Old.Exists() != d.New.Exists() && !slices.ContainsFunc(deltas[i:], below) {
			id := cmp.Or(d.Old.ID, d.New.ID)
			ids = append(ids, id)
			candidates = append(candidates, largeText{path: d.Path, id: id, added: d.New.Exists()})
		}
	}
	sizes, err := describe(ctx, r, "objectsize", ids)
	if err != nil || len(sizes) < len(ids) {
		return nil, err // Git will say which is missing.
	}
	var texts []largeText
	for i, text := range candidates {
		if size, _ := strconv.Atoi(string(sizes[i])); size <= largeFile {
			continue
		}
		err := r.readText(ctx, text.id, func(_ []byte, first bool) error {
			if first {
				text.lines++
			}
			return nil
		})
		switch {
		case err == nil:
			texts = append(texts, text)
		case !errors.Is(err, ErrBinary):
			return nil, err
		}
	}
	return texts, nil
}

// readText visits each line of a blob. A long line comes in several parts, and first is true for the
// part that begins it. A blob that git would call binary gives [ErrBinary].
func (r Repo) readText(ctx context.Context, id ID, visit func(part []byte, first bool) error) error {
	git, err := r.streaming().start(ctx, "cat-file", "blob", string(id))
	if err != nil {
		return err
	}
	// Git looks at this much: see buffer_is_binary in its xdiff-interface.c.
	const sample = 8000
	if head, _ := git.out.Peek(sample); bytes.IndexByte(head, 0) >= 0 {
		return git.abort(ErrBinary)
	}
	for first := true; ; {
		part, err := git.out.ReadSlice('\n')
		if len(part) == 0 {
			return git.finish()
		}
		if err := visit(part, first); err != nil {
			return git.abort(err)
		}
		first = err == nil
	}
}

// patchLargeText writes what git would for text, without holding it in memory.
func (r Repo) patchLargeText(ctx context.Context, w io.Writer, from, to change.Tree, text largeText) error {
	alone := PatchOptions{Only: []change.Path{text.path}}
	asBinary, err := r.streaming().output(ctx, nil, alone.command(from, to, "--patch")...)
	if err != nil {
		return err
	}
	header, names, _ := strings.Cut(strings.TrimSuffix(asBinary, " differ\n"), "\nBinary files ")
	name := strings.TrimSuffix(names, " and /dev/null")
	if text.added {
		name = strings.TrimPrefix(names, "/dev/null and ")
	}
	if strings.Contains(name, " ") {
		name += "\t"
	}
	span := "1"
	if text.lines > 1 {
		span += "," + strconv.Itoa(text.lines)
	}
	format, sign := "%s\n--- %s\n+++ /dev/null\n@@ -%s +0,0 @@\n", byte('-')
	if text.added {
		format, sign = "%s\n--- /dev/null\n+++ %s\n@@ -0,0 +%s @@\n", '+'
	}
	out := bufio.NewWriterSize(w, pipeBuffer)
	ended := true // whether the text so far ends in a newline
	fmt.Fprintf(out, format, header, name, span)
	err = r.readText(ctx, text.id, func(part []byte, first bool) error {
		if first {
			_ = out.WriteByte(sign) // out keeps any error, and the next write reports it.
		}
		ended = part[len(part)-1] == '\n'
		_, err := out.Write(part)
		return err
	})
	if err != nil {
		return err
	}
	if !ended {
		fmt.Fprint(out, "\n\\ No newline at end of file\n")
	}
	return out.Flush()
}
