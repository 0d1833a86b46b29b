package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Pin keeps the executable in cache, and returns its path there. Running jobs can then still start it after
// the original has been upgraded, or deleted as go run does.
func Pin(executable, cache string) (string, error) {
	pinned, err := PinPath(executable, cache)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(pinned); err == nil {
		return pinned, nil
	}
	dir := filepath.Dir(pinned)
	temp := filepath.Join(dir, NewID())
	if err = os.MkdirAll(dir, 0o700); err == nil && os.Link(executable, temp) != nil {
		err = copyExecutable(executable, temp)
	}
	if err == nil {
		err = os.Rename(temp, pinned)
	}
	os.Remove(temp) // Rename leaves both names if they are links to the same file.
	if err != nil {
		return "", fmt.Errorf("keep Remit's executable in its cache: %w", err)
	}
	return pinned, nil
}

// PinPath returns the path that [Pin] would, and creates nothing.
func PinPath(executable, cache string) (string, error) {
	info, err := os.Stat(executable)
	if err != nil {
		return "", fmt.Errorf("find Remit's executable: %w", err)
	}
	return filepath.Join(pinDir(cache), fmt.Sprintf("%d-%d", info.Size(), info.ModTime().UnixNano()), "remit"), nil
}

func pinDir(cache string) string { return filepath.Join(cache, "bin") }

func copyExecutable(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	// A child that was forked meanwhile would hold the copy open for writing, and executing the copy would
	// fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Sync(), dst.Close())
}
