package guard

import (
	"path"
	"slices"
	"strings"

	"remit/internal/lists"
)

// writer judges a program by the files that its arguments tell it to change.
func (s *shell) writer(c command) {
	w := write{actor: c.name(), asDir: among(c.name(), "rm rmdir")}
	for _, target := range s.targets(c) {
		s.report(s.judge(w, join(c.dir, target)))
	}
	// Unpacking is judged only inside a repository or Remit's own directories. In a directory above
	// them, the archive is assumed to leave them alone.
	if dir, unpacks := unpacksIn(c); unpacks && s.workIn(c.name(), dir, delegate, never) != nil {
		s.report(s.judge(write{actor: c.name(), asDir: true}, dir))
	}
}

func never(Repo) bool { return false }

// targets returns the paths that c's arguments tell it to change, if c is a known writer.
func (s *shell) targets(c command) []string {
	parse := func(valued string) arguments { return usage{valued: valued}.parse(c.args()) }
	switch c.name() {
	case "tee", "sponge", "rm", "rmdir", "unlink", "ed":
		return parse("").operands
	case "touch", "truncate", "shred":
		return parse("-d -n -r -s -t --date --reference --size").operands
	case "chmod", "chown", "chgrp":
		return attributeTargets(c.args())
	case "cp", "mv", "ln", "install":
		return s.copyTargets(c, parse("-g -m -o -S -t --group --mode --owner --suffix --target-directory"))
	case "rsync":
		return s.copyTargets(c, parse("-e -f --exclude --include --filter --rsh"))
	case "dd":
		return outputsOfDD(c.args())
	case "sed", "gsed":
		a := usage{valued: "-e -f -l --expression --file", attached: "iI"}.parse(c.args())
		// BSD's sed takes the suffix of -i as a word, which is usually empty.
		a.operands = without("", a.operands)
		return editedInPlace(a, a.has("-i -I --in-place"), "-e -f --expression --file")
	case "perl", "ruby":
		a := usage{valued: "-e -E -I -r", attached: "iCFmMx", leading: true}.parse(c.args())
		return editedInPlace(a, a.has("-i"), "-e -E")
	case "awk", "gawk":
		a := parse("-f -F -i -v --file --include")
		return editedInPlace(a, slices.Contains(a.values("-i --include"), "inplace"), "-f --file")
	case "gofmt", "gofumpt", "goimports":
		if slices.Contains(c.args(), "-w") {
			return parse("-r").operands
		}
	case "go":
		return formattedByGo(c.args())
	case "apply_patch":
		if files := patchedFiles(strings.Join(c.args(), "\n") + "\n" + s.input(c)); len(files) > 0 {
			return files
		}
		return []string{unknown}
	case "patch":
		return patchTargets(c.args())
	case "sort":
		return without("-", parse("-o -k -t --output").values("-o --output"))
	case "curl":
		a := curlUsage.parse(c.args())
		inDir := func(file string) string { return join(a.dir(".", "--output-dir"), file) }
		return lists.Map(without("-", a.values("-o --output")), inDir)
	case "wget":
		return without("-", wgetUsage.parse(c.args()).values("-O --output-document"))
	}
	return nil
}

// unpacksIn returns the directory in which c changes files that it does not name.
func unpacksIn(c command) (dir string, unpacks bool) {
	switch args := c.args(); c.name() {
	case "patch":
		a := patchUsage.parse(args)
		return a.dir(c.dir, "-d --directory"), !a.has("--dry-run -o --output") && a.first() == ""
	case "tar":
		a := usage{valued: "-C -f --directory --file"}.parse(args)
		// The first argument may be a cluster of options without its dash.
		dashless := len(args) > 0 && !strings.HasPrefix(args[0], "-")
		extracts := a.has("-x --extract --get") || dashless && strings.Contains(args[0], "x")
		return a.dir(c.dir, "-C --directory"), extracts && !a.has("-O --to-stdout")
	case "curl":
		a := curlUsage.parse(args)
		return a.dir(c.dir, "--output-dir"), a.has("-O --remote-name --remote-name-all")
	case "wget":
		a := wgetUsage.parse(args)
		return a.dir(c.dir, "-P --directory-prefix"), !a.has("-O --output-document --spider -h --help -V --version")
	case "unzip":
		a := usage{valued: "-d"}.parse(args)
		return a.dir(c.dir, "-d"), !a.has("-c -l -p -t -v -Z")
	}
	return "", false
}

// copyTargets returns the paths that cp, mv, ln, install or rsync would change.
func (s *shell) copyTargets(c command, a arguments) (targets []string) {
	sources, into := a.operands, a.values("--target-directory")
	if c.name() != "rsync" {
		into = append(into, a.values("-t")...)
	}
	switch last := len(sources) - 1; {
	case len(into) > 0:
	case c.name() == "install" && a.has("-d"):
		return nil
	case last > 0:
		sources, into = sources[:last], sources[last:]
	case c.name() == "ln":
		into = []string{"."}
	case last == 0 && !known(sources[0]):
		return sources
	}
	for _, dest := range into {
		isDir := !a.has("-T --no-target-directory") && (strings.HasSuffix(dest, "/") || s.isDir(join(c.dir, dest)))
		for _, source := range sources {
			// With a final slash, some programs copy only what a directory holds.
			if isDir && known(path.Base(source)) && !strings.HasSuffix(source, "/") {
				targets = append(targets, dest+"/"+path.Base(source))
			} else {
				targets = append(targets, dest)
			}
		}
	}
	if c.name() == "mv" {
		targets = append(targets, sources...)
	}
	return targets
}

var (
	curlUsage  = usage{valued: "-o -A -b -d -e -F -H -T -u -w -X --output --output-dir"}
	wgetUsage  = usage{valued: "-O -P -U -e -i --directory-prefix --output-document"}
	patchUsage = usage{valued: "-d -F -i -o -p -r -z --directory --input --output --strip"}
)

// formattedByGo returns the packages of go fmt, each taken for a directory.
func formattedByGo(args []string) (dirs []string) {
	a := usage{valued: "-C"}.parse(args)
	if a.first() != "fmt" || a.has("-n") {
		return nil
	}
	packages := a.from(1)
	if len(packages) == 0 {
		packages = []string{"."}
	}
	for _, name := range packages {
		dirs = append(dirs, join(a.dir(".", "-C"), strings.TrimSuffix(name, "...")))
	}
	return dirs
}

// patchTargets returns the file that patch is told to write, if it is told.
func patchTargets(args []string) []string {
	a := patchUsage.parse(args)
	files := slices.Concat(a.values("-o --output"), a.operands)
	if len(files) == 0 || files[0] == "-" || a.has("--dry-run") {
		return nil
	}
	return []string{join(a.dir(".", "-d --directory"), files[0])}
}

// attributeTargets returns the files of chmod or chown.
func attributeTargets(args []string) []string {
	a := usage{}.parse(args)
	// A mode such as -x looks like an option.
	if a.has("-r -w -x --reference") {
		return a.operands
	}
	return a.from(1)
}

func outputsOfDD(args []string) (files []string) {
	for _, arg := range args {
		if file, ok := strings.CutPrefix(arg, "of="); ok {
			files = append(files, file)
		}
	}
	return files
}

// editedInPlace returns the files of a filter, whose first operand is its
// script unless one of scriptOptions gives that.
func editedInPlace(a arguments, inPlace bool, scriptOptions string) []string {
	switch {
	case !inPlace:
		return nil
	case a.has(scriptOptions):
		return a.operands
	}
	return a.from(1)
}

// without drops a word that names no file, such as the "-" of a standard stream.
func without(word string, words []string) []string {
	return slices.DeleteFunc(words, func(w string) bool { return w == word })
}
