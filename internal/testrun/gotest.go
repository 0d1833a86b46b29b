package testrun

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
	"remit/internal/suite"
)

var (
	//go:embed goexec/run
	goRun []byte
	//go:embed goexec/quiet.awk
	goQuiet []byte
)

// goTest collects the results of go test, by having it start each test binary through a script.
// GOFLAGS=-json would be simpler, but it changes what go list and go env print.
type goTest struct {
	Request
	// home is the directory with the script and its logs.
	home string
	// printed has the outcome that the go command printed for each package whose tests it did not start.
	printed map[string]suite.Outcome
}

func openGo(req Request) (source, error) {
	g := &goTest{req, filepath.Join(req.Dir, "go"), map[string]suite.Outcome{}}
	err := errors.Join(
		os.Mkdir(g.home, 0o700),
		os.WriteFile(filepath.Join(g.home, "run"), goRun, 0o700),
		os.WriteFile(filepath.Join(g.home, "quiet.awk"), goQuiet, 0o600),
	)
	if err == nil && len(req.Focus) > 0 {
		err = g.focus()
	}
	return g, err
}

// focus tells the script which packages to run, and which of their tests to skip. Skipping leaves -run
// free for the command's own use. It also hides the test files of other packages, so that they are not
// even linked.
func (g *goTest) focus() error {
	root, err := os.OpenRoot(g.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	files := tree{root}

	focused := map[string]bool{}
	for _, file := range g.Focus {
		if isGoTest(string(file)) {
			focused[path.Dir(string(file))] = true
		}
	}
	errs := []error{os.Mkdir(filepath.Join(g.home, "focus"), 0o700)}
	for dir := range focused {
		var skip string
		if others := goTestsOutside(files, dir, g.Focus); len(others) > 0 {
			skip = "^(" + strings.Join(others, "|") + ")$"
		}
		mirror := filepath.Join(g.home, "focus", g.Inside, dir)
		errs = append(errs, os.MkdirAll(mirror, 0o700))
		errs = append(errs, os.WriteFile(filepath.Join(mirror, ".skip"), []byte(skip), 0o600))
	}

	// An empty replacement deletes a file: https://pkg.go.dev/cmd/go#hdr-Compile_packages_and_dependencies
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for dir := range sourceDirs(files) {
		tests, code := goFiles(files, dir)
		// A package must keep at least one file, or a command that names it would fail.
		if focused[dir] || len(tests) == 0 || !slices.ContainsFunc(code, goBuilds(files)) {
			continue
		}
		for _, file := range tests {
			overlay.Replace[filepath.Join(g.Inside, file)] = ""
		}
	}
	data, err := json.Marshal(overlay)
	return errors.Join(append(errs, err, os.WriteFile(filepath.Join(g.home, "overlay.json"), data, 0o600))...)
}

// amend puts its flags first, so that an -exec or an -overlay of the owner's wins.
func (g *goTest) amend(vars map[string]string) {
	// The go command splits GOFLAGS and then -exec at spaces, and has only two quotes and no escapes.
	if strings.ContainsAny(g.home, `'"`) {
		return
	}
	flags := quoteSpaces("-exec="+quoteSpaces(filepath.Join(g.home, "run"), `"`), "'")
	if len(g.Focus) > 0 {
		flags += " " + quoteSpaces("-overlay="+filepath.Join(g.home, "overlay.json"), "'")
	}
	prepend(vars, "GOFLAGS", flags, " ")
}

func quoteSpaces(word, quote string) string {
	if strings.ContainsAny(word, " \t\r\n") {
		return quote + word + quote
	}
	return word
}

var (
	goUnbuilt = lazy.Regexp(`^FAIL\t(\S+) \[(?:build|setup) failed\]$`)
	// The second form is that of -cover.
	goUntested = lazy.Regexp(`^(?:\?   )?\t(\S+)\t(?:\[no test files\]$|\tcoverage: )`)
)

func (g *goTest) readLine(line string) {
	if len(g.printed) >= maxKept {
		return
	}
	var event struct{ Test, Output string }
	if strings.HasPrefix(line, `{"`) && json.Unmarshal([]byte(line), &event) == nil && event.Test == "" {
		line = strings.TrimSuffix(event.Output, "\n")
	}
	if m := goUnbuilt().FindStringSubmatch(line); m != nil {
		g.printed[m[1]] = suite.Failed
	} else if m := goUntested().FindStringSubmatch(line); m != nil && len(g.Focus) == 0 {
		g.printed[m[1]] = cmp.Or(g.printed[m[1]], suite.Passed)
	}
}

func (g *goTest) report() suite.Report {
	root, err := os.OpenRoot(g.Workspace)
	if err != nil {
		return nil
	}
	defer root.Close()
	return bySuite(append(g.ran(tree{root}), g.notRun(tree{root})...))
}

// ran returns the results of the test binaries of the tree's packages.
func (g *goTest) ran(files fs.FS) (report suite.Report) {
	root, err := os.OpenRoot(g.Dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	for name, content := range reports(g.Dir, "go/log.*") {
		log := readGoLog(content)
		dir := string(g.inTree(log.dir))
		if dir == "" {
			continue
		}
		status := strings.TrimSpace(text(tree{root}, "go/status"+path.Ext(name)))
		importPath := goImportPath(files, dir)
		for _, result := range log.results(goDeclared(files, dir), status) {
			result.Suite = importPath
			report = append(report, result)
		}
	}
	return report
}

// notRun returns the printed outcomes of only those packages that are in the tree. The go command
// prints the same lines for a pattern that matches no package, and a test may run go test on a
// fixture.
func (g *goTest) notRun(files fs.FS) (report suite.Report) {
	if len(g.printed) == 0 {
		return nil
	}
	printed := maps.Clone(g.printed)
	for dir := range sourceDirs(files) {
		if tests, code := goFiles(files, dir); len(tests)+len(code) == 0 {
			continue
		}
		importPath := goImportPath(files, dir)
		if outcome, ok := printed[importPath]; ok {
			report = append(report, suite.Result{Test: suite.Test{Suite: importPath}, Outcome: outcome})
			delete(printed, importPath)
		}
	}
	return report
}

// goTestsOutside returns the tests of the package in dir that none of the focused files declares.
func goTestsOutside(files fs.FS, dir string, focus []change.Path) []string {
	declared := goDeclared(files, dir)
	maps.DeleteFunc(declared, func(_ string, in []change.Path) bool {
		return slices.ContainsFunc(in, func(file change.Path) bool { return slices.Contains(focus, file) })
	})
	return slices.Sorted(maps.Keys(declared))
}
