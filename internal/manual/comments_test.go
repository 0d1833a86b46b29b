package manual_test

// The parts in this file come from doc comments, which are Markdown.

import (
	"encoding"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/cli"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
)

// declarations returns the constants, types and variables of a package below internal/.
func declarations(t *testing.T, pkg string) (all []*ast.GenDecl) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("..", pkg, "*.go"))
	must(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		must(t, err)
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				all = append(all, decl)
			}
		}
	}
	return all
}

// meaning turns the comment "NAME is the job's id." into "The job's id."
func meaning(t *testing.T, name, comment string) string {
	t.Helper()
	for _, verb := range []string{" is ", " are ", " means that "} {
		if text, ok := strings.CutPrefix(oneLine(comment), name+verb); ok {
			return strings.ToUpper(text[:1]) + text[1:]
		}
	}
	t.Fatalf(`%s needs a doc comment for the manual: its name, and then "is", "are" or "means that"`, name)
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// A constant is a code that users meet. Its comment gives the cause, and then notes that each begin a line:
//
//	// Timeout means that the job has used up its running time.
//	// State: stopped
//	// Way out: Run `remit revise JOB --extend`.
type constant struct {
	name, value, cause string
	notes              map[string]string
}

// The labels of notes.
const (
	wayOut = "Way out"
	state  = "State"
	waiver = "Waiver"
	// forStoppedJob marks an error code that is also a reason, and gives the way out of that.
	forStoppedJob = "For a stopped job"
)

var label = regexp.MustCompile(fmt.Sprintf(`(?m)^(%s|%s|%s|%s): `, wayOut, state, waiver, forStoppedJob))

func (c constant) note(t *testing.T, label string) string {
	t.Helper()
	if c.notes[label] == "" {
		t.Fatalf("the doc comment of %s needs a line that begins %q, for the manual", c.name, label+":")
	}
	return c.notes[label]
}

// constants returns those that a package declares with a type, which is spelt as in that package.
func constants(t *testing.T, pkg, typeName string) (all []constant) {
	t.Helper()
	for _, decl := range declarations(t, pkg) {
		for _, spec := range decl.Specs {
			spec, ok := spec.(*ast.ValueSpec)
			if !ok || decl.Tok != token.CONST || types.ExprString(spec.Type) != typeName {
				continue
			}
			comment := spec.Doc.Text()
			if !decl.Lparen.IsValid() {
				comment = decl.Doc.Text()
			}
			value, err := strconv.Unquote(types.ExprString(spec.Values[0]))
			must(t, err)
			name, texts := spec.Names[0].Name, label.Split(comment, -1)
			c := constant{name, value, meaning(t, name, texts[0]), map[string]string{}}
			for i, match := range label.FindAllStringSubmatch(comment, -1) {
				c.notes[match[1]] = oneLine(texts[i+1])
			}
			all = append(all, c)
		}
	}
	if len(all) == 0 {
		t.Fatalf("package %s has no constant of type %s", pkg, typeName)
	}
	return all
}

func sortedTable(header []string, rows [][]string) string {
	slices.SortFunc(rows, slices.Compare)
	return table(header, rows)
}

func errorCodes(t *testing.T) string {
	t.Helper()
	var rows [][]string
	for _, c := range constants(t, "fault", "Code") {
		status := strconv.Itoa(cli.StatusOfCode(fault.Code(c.value)))
		rows = append(rows, []string{code(c.value), status, c.cause, c.note(t, wayOut)})
	}
	return sortedTable([]string{"Code", "Exit", "Cause", wayOut}, rows)
}

func reasons(t *testing.T) string {
	t.Helper()
	var rows [][]string
	for _, c := range constants(t, "job", "Reason") {
		rows = append(rows, []string{code(c.value), c.note(t, state), c.cause, c.note(t, wayOut)})
	}
	for _, c := range constants(t, "fault", "Code") {
		if way := c.notes[forStoppedJob]; way != "" {
			rows = append(rows, []string{code(c.value), string(job.Stopped), c.cause, way})
		}
	}
	for _, c := range constants(t, "contract", "Decision") {
		if !contract.Decision(c.value).Launches() {
			rows = append(rows, []string{code(c.value), string(job.Declined), c.cause, c.note(t, wayOut)})
		}
	}
	return sortedTable([]string{"Reason", state, "Cause", wayOut}, rows)
}

func gates(t *testing.T) string {
	t.Helper()
	var rows [][]string
	for _, c := range constants(t, "evidence", "Gate") {
		rows = append(rows, []string{code(c.value), c.cause, c.note(t, wayOut), c.note(t, waiver)})
	}
	return sortedTable([]string{"Gate", "Cause", wayOut, "Can be waived"}, rows)
}

func warnings(t *testing.T) string {
	t.Helper()
	var rows [][]string
	for _, c := range slices.Concat(
		constants(t, "evidence", "WarningCode"),
		constants(t, "job", "evidence.WarningCode"),
		constants(t, "land", "evidence.WarningCode"),
	) {
		rows = append(rows, []string{code(c.value), c.cause, c.note(t, wayOut)})
	}
	return sortedTable([]string{"Code", "Cause", wayOut}, rows)
}

func batchIssues(t *testing.T) string {
	t.Helper()
	var rows [][]string
	for _, c := range constants(t, "batch", "api.IssueCode") {
		rows = append(rows, []string{code(c.value), c.cause})
	}
	return sortedTable([]string{"Code", "Cause"}, rows)
}

// fieldComments returns the doc comment of each field in package api, by "Type.Field".
func fieldComments(t *testing.T) map[string]string {
	t.Helper()
	comments := map[string]string{}
	for _, decl := range declarations(t, "api") {
		for _, spec := range decl.Specs {
			spec, ok := spec.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						comments[spec.Name.Name+"."+name.Name] = field.Doc.Text()
					}
				}
			}
		}
	}
	return comments
}

// jobObject returns a table of the fields of [api.Job], and one for each type that it holds.
func jobObject(t *testing.T) string {
	t.Helper()
	comments, found := fieldComments(t), objects{reflect.TypeFor[api.Job]()}
	var text strings.Builder
	for i := 0; i < len(found); i++ { //nolint:intrange,modernize // The loop adds to found.
		var rows [][]string
		for _, field := range reflect.VisibleFields(found[i]) {
			key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || field.Anonymous || key == "-" {
				continue
			}
			owner := found[i]
			if embedded := field.Index[:len(field.Index)-1]; len(embedded) > 0 {
				owner = owner.FieldByIndex(embedded).Type
			}
			kind := found.describe(field.Type)
			if options != "" {
				kind += ", optional"
			} else if k := field.Type.Kind(); k == reflect.Pointer || k == reflect.Map {
				kind += " or null"
			}
			rows = append(rows, []string{code(key), kind, meaning(t, field.Name, comments[owner.Name()+"."+field.Name])})
		}
		fmt.Fprintf(&text, "### %s\n\n%s\n", found[i].Name(), table([]string{"Field", "Type", "Holds"}, rows))
	}
	return text.String()
}

// objects are the types that get a table of their own.
type objects []reflect.Type

// describe names the JSON form of a type, and adds the objects that it links to.
func (found *objects) describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return found.describe(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case t == reflect.TypeFor[api.Arguments](): // The tools describe these.
		return "object"
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.Slice:
		return "list of " + found.describe(t.Elem())
	case kind == reflect.Map:
		return "map of " + found.describe(t.Elem())
	case kind == reflect.Struct:
		if !slices.Contains(*found, t) {
			*found = append(*found, t)
		}
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	}
	return "number"
}
