package opencode

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// memo returns what compute derives from the file source. The result is kept
// in dir, for as long as the source keeps its size and modification time.
// The variant tells apart several results from one source. Without a dir, none is kept.
func memo(dir, source, variant string, compute func() ([]byte, error)) ([]byte, error) {
	info, err := os.Stat(source)
	if err != nil || dir == "" {
		return compute()
	}
	// One entry per source and variant, so that old results do not pile up.
	entry := filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(source+"\x00"+variant))))
	stamp := fmt.Sprintf("%d %d\n", info.Size(), info.ModTime().UnixNano())
	if kept, err := os.ReadFile(entry); err == nil && len(kept) > len(stamp) && string(kept[:len(stamp)]) == stamp {
		return kept[len(stamp):], nil
	}
	result, err := compute()
	if err != nil {
		return nil, err
	}
	// An unwritable cache costs only time, but a torn entry would be believed.
	_ = os.MkdirAll(dir, 0o700)
	_ = renameio.WriteFile(entry, append([]byte(stamp), result...), 0o600, renameio.WithTempDir(dir))
	return result, nil
}
