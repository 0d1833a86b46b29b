package testrun

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/lists"
	"remit/internal/suite"
)

// junit collects results from the JUnit XML files that a check says it writes.
// The format has no standard. Its dialects: https://github.com/testmoapp/junitxml
type junit struct{ Request }

// openJUnit deletes the reports of earlier runs, which also keeps Gradle from skipping its tests as up
// to date. A file that the patterns match stays if it is not a report.
func openJUnit(req Request) (source, error) {
	j := junit{req}
	if len(req.Check.Report) == 0 {
		return j, nil
	}
	root, err := os.OpenRoot(req.Workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for name, content := range j.matches() {
		if len(readJUnit(content)) == 0 {
			continue
		}
		if err := root.Remove(name); err != nil {
			return nil, err
		}
	}
	return j, nil
}

var globSyntax = lazy.Regexp(`[*?\[\]{}\\]`)

// matches yields each file that the check's patterns match, and each XML file below a directory that they match.
func (j junit) matches() iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		dir := globSyntax().ReplaceAllString(string(j.Check.Dir), `\$0`)
		seen := map[string]bool{}
		for _, pattern := range j.Check.Report {
			for _, below := range []string{"", "**/*.xml"} {
				for name, content := range reports(j.Workspace, path.Join(dir, string(pattern), below)) {
					if !seen[name] && !yield(name, content) {
						return
					}
					seen[name] = true
				}
			}
		}
	}
}

func (j junit) amend(map[string]string) {}
func (j junit) readLine(string)         {}

func (j junit) report() (report suite.Report) {
	root, err := os.OpenRoot(j.Workspace)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, content := range j.matches() {
		report = append(report, j.read(tree{root}, content)...)
	}
	return report
}

// read returns the results in one file.
func (j junit) read(files fs.FS, content io.Reader) (report suite.Report) {
	for _, c := range readJUnit(content) {
		test := c.test()
		test.File = j.locate(files, c.file)
		if c.message == "collection failure" || c.message == "collection skipped" {
			// Pytest reports a module that it did not load as if it were a test.
			file := j.locate(files, strings.ReplaceAll(c.name, ".", "/")+".py")
			if file == "" || c.outcome != suite.Failed {
				continue
			}
			test = suite.Test{Suite: string(file), File: file}
		} else if len(c.suites) == 1 && c.suites[0] == "pytest" {
			test = cmp.Or(j.pytestTest(files, c), test)
		}
		if test.Name != "" || test.Suite != "" && c.outcome == suite.Failed {
			report = append(report, suite.Result{Test: test, Outcome: c.outcome})
		}
	}
	return report
}

// pytestTest gives a case the name that the pytest plugin would. In pytest's XML, the class name is
// the file's path followed by the test's classes, all joined by dots.
func (j junit) pytestTest(files fs.FS, c junitCase) suite.Test {
	const deepest = 32
	parts := strings.SplitN(c.class, ".", deepest)
	for n := len(parts); n > 0; n-- {
		if file := j.locate(files, path.Join(parts[:n]...)+".py"); file != "" {
			return suite.Test{Suite: string(file), Name: strings.Join(append(parts[n:], c.name), "::"), File: file}
		}
	}
	return suite.Test{}
}

// A junitCase is a testcase element.
type junitCase struct {
	// suites has the names of the testsuite elements around it, from the outermost.
	suites            []string
	class, name, file string
	outcome           suite.Outcome
	// message is that of the element that gave the outcome.
	message string
}

// classFailures are the names that JUnit 4 and Gradle give to a failure outside any test.
var classFailures = []string{"initializationError", "classMethod", "executionError"}

func (c junitCase) test() suite.Test {
	if c.outcome == suite.Failed && slices.Contains(classFailures, c.name) {
		c.name = ""
	}
	if c.class == "" {
		return suite.Test{Suite: strings.Join(c.suites, " > "), Name: c.name}
	}
	// The outermost suite is left out, since it may be named after the run or the process. The inner
	// ones tell apart tests of the same name.
	if len(c.suites) > 1 && c.name != "" {
		inner := lists.Filter(c.suites[1:], func(name string) bool { return name != c.class })
		c.name = strings.Join(append(inner, c.name), " > ")
	}
	return suite.Test{Suite: c.class, Name: c.name}
}

// notXML matches the control characters that runners copy from a test's output, and that XML forbids.
var notXML = lazy.Regexp(`[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:0*[12]?\d|0*3[01]|x0*1?[[:xdigit:]]);`)

// maxNesting bounds the suites around a test.
const maxNesting = 32

// readJUnit returns the cases in a report, as far as that is well formed.
func readJUnit(content io.Reader) (cases []junitCase) {
	data, _ := io.ReadAll(content)
	decoder := xml.NewDecoder(bytes.NewReader(notXML().ReplaceAll(bytes.ToValidUTF8(data, []byte("?")), []byte(" "))))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var suites, files []string
	for len(suites) <= maxNesting {
		token, err := decoder.Token()
		if err != nil {
			break
		}
		switch e := token.(type) {
		case xml.StartElement:
			switch e.Name.Local {
			case "testsuite":
				suites, files = append(suites, attribute(e, "name")), append(files, attribute(e, "file"))
			case "testcase":
				c := readCase(decoder, e)
				c.suites = slices.Clone(suites)
				for _, file := range slices.Backward(files) {
					c.file = cmp.Or(c.file, file)
				}
				cases = append(cases, c)
			}
		case xml.EndElement:
			if e.Name.Local == "testsuite" {
				suites, files = suites[:len(suites)-1], files[:len(files)-1]
			}
		}
	}
	return cases
}

// readCase reads up to the end of a testcase element. It ignores Surefire's flakyFailure, which marks
// a test that passed on a retry.
func readCase(decoder *xml.Decoder, start xml.StartElement) junitCase {
	type note struct {
		Message string `xml:"message,attr"`
	}
	var body struct {
		Failure *note `xml:"failure"`
		Error   *note `xml:"error"`
		Skipped *note `xml:"skipped"`
	}
	c := junitCase{
		class: attribute(start, "classname"),
		name:  attribute(start, "name"),
		file:  attribute(start, "file"),
	}
	err := decoder.DecodeElement(&body, &start)
	switch status := attribute(start, "status"); {
	case err != nil, body.Failure != nil, body.Error != nil:
		c.outcome = suite.Failed
	case body.Skipped != nil, status == "notrun", status == "disabled":
		c.outcome = suite.Skipped
	default:
		c.outcome = suite.Passed
	}
	c.message = cmp.Or(body.Failure, body.Error, body.Skipped, new(note)).Message
	return c
}

func attribute(e xml.StartElement, name string) string {
	if i := slices.IndexFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return e.Attr[i].Value
	}
	return ""
}
