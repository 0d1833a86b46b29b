package testrun

import (
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/suite"
)

//go:embed pytest_plugin.py
var pytestPlugin []byte

// pytest collects the results of pytest from a plugin, which it offers as an entry point on PYTHONPATH:
// https://docs.pytest.org/en/stable/how-to/writing_plugins.html#setuptools-entry-points
//
// Many commands replace PYTHONPATH. A plugin named in PYTEST_PLUGINS would then fail to load, and stop
// pytest. A missing entry point does no harm, and pytest then writes JUnit XML instead.
type pytest struct {
	Request
	// home is the directory with the plugin and its logs.
	home string
}

func openPytest(req Request) (source, error) {
	p := &pytest{req, filepath.Join(req.Dir, "pytest")}
	focus, err := json.Marshal(lists.Map(req.Focus, func(file change.Path) string {
		return filepath.Join(req.Inside, string(file))
	}))
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(p.home, name), content, 0o600)
	}
	const info = "remit_pytest-0.dist-info"
	return p, errors.Join(
		err,
		os.MkdirAll(filepath.Join(p.home, info), 0o700),
		write(info+"/METADATA", []byte("Metadata-Version: 2.1\nName: remit-pytest\nVersion: 0\n")),
		write(info+"/entry_points.txt", []byte("[pytest11]\nremit_pytest = remit_pytest\n")),
		write("remit_pytest.py", pytestPlugin),
		write("focus.json", focus),
	)
}

func (p *pytest) amend(vars map[string]string) {
	prepend(vars, "PYTHONPATH", p.home, ":")
	// A check that names its reports may have a --junitxml in pytest's settings, which ours would overrule.
	if len(p.Check.Report) == 0 {
		prepend(vars, "PYTEST_ADDOPTS", contract.Quote("--junitxml="+filepath.Join(p.home, "junit.xml")), " ")
	}
}

func (p *pytest) readLine(string) {}

func (p *pytest) report() (report suite.Report) {
	root, err := os.OpenRoot(p.Workspace)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, log := range reports(p.Dir, "pytest/log.*") {
		report = append(report, p.read(tree{root}, log)...)
	}
	for _, xml := range reports(p.Dir, "pytest/junit.xml") {
		report = append(report, junit{p.Request}.read(tree{root}, xml)...)
	}
	return bySuite(report)
}

// read returns the results in the log of one run.
func (p *pytest) read(files fs.FS, log io.Reader) (report suite.Report) {
	at := map[suite.Test]int{}
	for line := range linesOf(log) {
		var event struct {
			File, Name string
			Outcome    suite.Outcome
		}
		if json.Unmarshal([]byte(line), &event) != nil || !slices.Contains(outcomes, event.Outcome) {
			continue
		}
		file := p.inTree(event.File)
		if file == "" || event.Name == "" && !isPytestSuite(files, string(file)) {
			continue
		}
		test := suite.Test{Suite: string(file), Name: event.Name, File: file}
		if _, seen := at[test]; !seen {
			at[test] = len(report)
			report = append(report, suite.Result{Test: test})
		}
		report[at[test]].Outcome = event.Outcome
	}
	return report
}

var outcomes = []suite.Outcome{suite.Passed, suite.Failed, suite.Skipped}

// isPytestSuite reports whether name, which pytest could not collect, is a file of tests. A directory
// or a package is not the suite of any test, so no later run could show that it passes.
func isPytestSuite(files fs.FS, name string) bool {
	return isFile(files, name) && path.Base(name) != "__init__.py"
}
