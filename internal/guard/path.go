package guard

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// unknown stands, within a word or a path, for text that only running the
// line would reveal. No real argument can hold it.
const unknown = "\x00"

func known(text string) bool { return !strings.Contains(text, unknown) }

// join makes name absolute. It keeps each "..", whose meaning depends on links.
func join(dir, name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, unknown) {
		return name
	}
	return dir + "/" + name
}

// relative returns name from dir, if it is dir or lies below it. Both are
// clean. Case is ignored, as some file systems do.
func relative(dir, name string) (rel string, inside bool) {
	dir, name = strings.TrimSuffix(dir, "/")+"/", name+"/"
	if len(name) < len(dir) || !strings.EqualFold(name[:len(dir)], dir) {
		return "", false
	}
	return strings.TrimSuffix(name[len(dir):], "/"), true
}

// overlap reports whether one of two clean paths holds the other.
func overlap(a, b string) bool {
	_, below := relative(a, b)
	_, above := relative(b, a)
	return below || above
}

// maxLinkHops is where Linux gives up on a chain of symbolic links.
const maxLinkHops = 40

// resolve returns the clean path that an absolute name leads to. Neither the
// name nor the target of a link has to exist.
func (r Rules) resolve(name string) string {
	at, todo := "/", strings.Split(name, "/")
	for hops := 0; len(todo) > 0; {
		next := path.Join(at, todo[0])
		todo = todo[1:]
		target, err := fs.ReadLink(r.Disk, onDisk(next))
		if err != nil || hops == maxLinkHops {
			at = next
			continue
		}
		hops++
		if path.IsAbs(target) {
			at = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return at
}

// bothEnds returns the clean path of an absolute name and, if it is a link, where
// it leads. Some writers replace a link, and others follow it.
func (r Rules) bothEnds(name string) []string {
	dir, base := path.Split(name)
	return slices.Compact([]string{path.Join(r.resolve(dir), base), r.resolve(name)})
}

// lookUp reports whether an absolute name leads to anything, and to a directory.
func (r Rules) lookUp(name string) (exists, isDir bool) {
	info, err := fs.Lstat(r.Disk, onDisk(r.resolve(name)))
	return err == nil, err == nil && info.IsDir()
}

// onDisk turns a clean absolute path into a name for [Rules.Disk].
func onDisk(name string) string { return cmp.Or(strings.TrimPrefix(name, "/"), ".") }
