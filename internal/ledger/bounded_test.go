package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestABoundedFileKeepsTheHeadAndTheTail(t *testing.T) {
	for lines, want := range map[int]string{
		3:   "001\n002\n003\n",
		4:   "001\n002\n003\n004\n",
		100: "001\n002\n    [384 bytes cut]\n099\n100\n",
	} {
		path := filepath.Join(t.TempDir(), "log")
		f, err := openBounded(path, 10)
		if err != nil {
			t.Fatal(err)
		}
		for i := 1; i <= lines && err == nil; i++ {
			err = f.write(fmt.Appendf(nil, "%03d\n", i))
		}
		if err != nil || f.close() != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%d lines gave %q (%v), want %q", lines, got, err, want)
		}
	}
}
