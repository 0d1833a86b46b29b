package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// within reports whether path is dir or lies beneath it. Both must be clean.
func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// cutDir reports whether path is within dir. If so, rest is the remainder: empty, or starting with a slash.
func cutDir(path, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, dir)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// resolve returns the real path of an absolute path that exists.
func resolve(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	resolved, err := filepath.EvalSymlinks(path)
	return resolved, err == nil
}

// realPath returns the real path of path, or path itself if it has none.
func realPath(path string) string {
	if resolved, ok := resolve(path); ok {
		return resolved
	}
	return filepath.Clean(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
