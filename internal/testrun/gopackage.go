package testrun

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
)

func isGoTest(file string) bool { return strings.HasSuffix(file, "_test.go") }

// goFiles returns the paths of the Go files in dir.
func goFiles(files fs.FS, dir string) (tests, code []string) {
	entries, _ := fs.ReadDir(files, dir)
	for _, entry := range entries {
		switch file := path.Join(dir, entry.Name()); {
		case isGoTest(file):
			tests = append(tests, file)
		case path.Ext(file) == ".go":
			code = append(code, file)
		}
	}
	return tests, code
}

// goBuilds returns a function that reports whether a file is built on this system, given no tags.
func goBuilds(files fs.FS) func(file string) bool {
	context := build.Default
	context.OpenFile = func(file string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(text(files, file))), nil
	}
	return func(file string) bool {
		matches, _ := context.MatchFile(path.Split(file))
		return matches
	}
}

var goTestName = lazy.Regexp(`^(Test|Example|Fuzz)`)

// goDeclared returns the files that declare each test of the package in dir. Build constraints let
// several files declare one test. Those that are built on this system then come first.
func goDeclared(files fs.FS, dir string) map[string][]change.Path {
	declared := map[string][]change.Path{}
	tests, _ := goFiles(files, dir)
	builds := goBuilds(files)
	for _, file := range tests {
		// What stands before a syntax error is still returned.
		parsed, _ := parser.ParseFile(token.NewFileSet(), file, text(files, file), parser.SkipObjectResolution)
		for _, decl := range parsed.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || f.Recv != nil || !goTestName().MatchString(f.Name.Name) {
				continue
			}
			others := declared[f.Name.Name]
			at := len(others)
			if at > 0 && builds(file) {
				at = 0
			}
			declared[f.Name.Name] = slices.Insert(others, at, change.Path(file))
		}
	}
	return declared
}

var goModule = lazy.Regexp(`(?m)^\s*module[\s("]+([^\s"]+)`)

// goImportPath returns the import path of the package in dir, or dir if it is in no module.
func goImportPath(files fs.FS, dir string) string {
	above, below := dir, ""
	for {
		if m := goModule().FindStringSubmatch(text(files, path.Join(above, "go.mod"))); m != nil {
			return path.Join(m[1], below)
		}
		if above == "." {
			return dir
		}
		below = path.Join(path.Base(above), below)
		above = path.Dir(above)
	}
}
