package testrun

import (
	"strings"
	"testing"
	"testing/fstest"

	"remit/internal/contract"
	"remit/internal/suite"
)

func junitResults(xml string) suite.Report {
	j := junit{Request{Inside: "/w", Check: contract.Check{Dir: "app"}}}
	return j.read(fstest.MapFS{"app/t/test_a.py": {}, "app/t/test_b.py": {}, "app/A.php": {}}, strings.NewReader(xml))
}

var junitForms = []struct {
	name, xml string
	want      []string
}{
	{
		"Surefire", `<?xml version="1.0" encoding="ISO-8859-1"?>
		<testsuite name="a.T"><properties><property name="x" value="caf` + "\xe9" + `"/></properties>
		<testcase name="flaky" classname="a.T"><flakyFailure message="once"/></testcase>
		<testcase name="fails" classname="a.T"><failure message="&#27;[31m"/><rerunFailure/></testcase>
		<testcase name="off" classname="a.T"><skipped/>
		<system-out><![CDATA[` + "\x1b" + `<failure/>]]></system-out></testcase>
		<testcase name="" classname="a.U"><error message="in BeforeAll"/></testcase></testsuite>`,
		[]string{"passed a.T::flaky", "failed a.T::fails", "skipped a.T::off", "failed a.U"},
	},
	{
		"Gradle", `<testsuite name="a.T"><testcase name="adds()" classname="a.T"/>
		<testcase name="initializationError" classname="a.U"><failure/></testcase><system-err/></testsuite>`,
		[]string{"passed a.T::adds()", "failed a.U"},
	},
	{
		"pytest", `<testsuites><testsuite name="pytest">
		<testcase classname="t.test_a.TestX" name="test_x[1.5]"/>
		<testcase classname="elsewhere" name="test_y"/>
		<testcase classname="" name="t.test_b"><error message="collection failure"/></testcase>
		<testcase classname="" name="t.test_a"><skipped message="collection skipped"/></testcase>
		</testsuite></testsuites>`,
		[]string{
			"passed app/t/test_a.py::TestX::test_x[1.5] @app/t/test_a.py",
			"passed elsewhere::test_y",
			"failed app/t/test_b.py @app/t/test_b.py",
		},
	},
	{
		"nested", `<testsuites><testsuite name="all"><testsuite name="A" file="/w/app/A.php">
		<testsuite name="sums"><testcase classname="A" name="one"/></testsuite><testcase name="two"/></testsuite>
		<testcase classname="B" name="three" file="/elsewhere/A.php" status="notrun"/>
		<testcase classname="B" name="four" file="../../A.php"/></testsuite></testsuites>`,
		[]string{
			"passed A::sums > one @app/A.php", "passed all > A::two @app/A.php", "skipped B::three", "passed B::four",
		},
	},
	{
		"cut short", `<testsuite name="s"><testcase name="a"/><testcase name="b"><system-o`,
		[]string{"passed s::a", "failed s::b"},
	},
	{"not a report", `<project><name>testcase</name></project>`, nil},
}

func TestJUnitForms(t *testing.T) {
	for _, form := range junitForms {
		t.Run(form.name, func(t *testing.T) { wantResults(t, junitResults(form.xml), form.want) })
	}
}

func FuzzJUnit(f *testing.F) {
	for _, form := range junitForms {
		f.Add(form.xml)
	}
	f.Fuzz(func(t *testing.T, xml string) { wellFormed(t, junitResults(xml)) })
}

func TestOnlyWhatTheCommandWroteCounts(t *testing.T) {
	const archive = `
-- go.mod --
module m
-- a.go --
-- [app]/fresh --
<testsuite name="s"><testcase name="fresh"/></testsuite>
-- [app]/out/stale.xml --
<testsuite name="s"><testcase name="stale"/></testsuite>
-- [app]/out/pom.xml --
<project/>
`
	outside := sampleOf(t, archive).dir + "/[app]/fresh"
	fresh := []string{"passed s::fresh"}
	for _, c := range []struct {
		name, run string
		want      []string
	}{
		{"nothing", "test -f out/pom.xml", nil},
		{"a new file", "cp fresh out/new.xml", fresh},
		{"the old file again", "cp fresh out/stale.xml", fresh},
		{"in a directory", "mkdir out/deep && cp fresh out/deep/new.xml", fresh},
		{"a pipe and a link", "mkfifo out/pipe.xml && ln -s " + contract.Quote(outside) + " out/link.xml", nil},
		{"a pipe for the directory", "rm -r out && mkfifo out", nil},
		{"beside a runner's own", `cp fresh out/new.xml && printf 'FAIL\tm [build failed]'`, []string{"failed m"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := sampleOf(t, archive)
			check := contract.Check{Run: contract.Command(c.run), Dir: "[app]"}
			check.Report = contract.Patterns{"out/*.xml", "out"}
			r := s.recorder(t, check)
			if got := s.shell(t, check, r); got.Status != 0 {
				t.Fatal(got)
			}
			wantResults(t, r.Report(), c.want)
		})
	}
}
