package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"remit/internal/git"
)

// A manifest gives back what was written, and is refused once a byte of it is changed or its end is lost.
func FuzzManifest(f *testing.F) {
	f.Add("a\x00b c\x00\xff\n", int64(-1), uint16(0), byte(1))
	f.Add(strings.Repeat("long", 3000)+"\x00"+manifestMagic, int64(1<<40), uint16(12100), byte(0))
	f.Fuzz(func(t *testing.T, names string, number int64, offset uint16, flip byte) {
		var want listing
		for name := range strings.SplitSeq(names, "\x00") {
			s := stamp{uint32(number), number, number + 1, number + 2, uint64(number + 3)}
			want = append(want, entry{name: name, Object: git.Object{Mode: git.Regular, ID: git.ID(git.EmptyTree)}, stamp: s})
		}
		path := filepath.Join(t.TempDir(), "manifest")
		check(writeManifest(path, git.EmptyTree, func(d *manifestWriter) (span, error) { return d.add(want), nil }))
		m := must(openManifest(path))
		defer m.close()
		if got := must(m.list(m.root)); !slices.Equal(got, want) || m.files != len(want) || m.tree() != git.EmptyTree {
			t.Fatalf("the manifest has %d files: %+v", m.files, got)
		}

		data := must(os.ReadFile(path))
		if at := int(offset) % len(data); flip == 0 {
			data = data[:at]
		} else {
			data[at] ^= flip
		}
		check(os.WriteFile(path, data, 0o600))
		if _, err := openManifest(path); !errors.Is(err, errDamaged) {
			t.Errorf("the damaged manifest opens with %v", err)
		}
	})
}
