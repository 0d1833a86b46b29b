package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"remit/internal/api"

	"github.com/rogpeppe/go-internal/txtar"
)

// A goldenFile holds replies, each under the request that got it.
type goldenFile struct {
	t       *testing.T
	rewrite bool
	replies []txtar.File
}

// openGolden reads the txtar at path, or with rewrite replaces it if the test passes.
func openGolden(t *testing.T, path string, rewrite bool) *goldenFile {
	t.Helper()
	g := &goldenFile{t: t, rewrite: rewrite}
	if !rewrite {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		g.replies = archive.Files
	}
	t.Cleanup(func() {
		switch {
		case t.Failed():
		case rewrite:
			if err := os.WriteFile(path, txtar.Format(&txtar.Archive{Files: g.replies}), 0o644); err != nil {
				t.Error(err)
			}
		case len(g.replies) > 0:
			t.Errorf("nothing asked for %q", g.replies[0].Name)
		}
	})
	return g
}

// compare holds reply against the next one of the file. Text must be equal. JSON may have gained fields.
func (g *goldenFile) compare(request, reply string) {
	g.t.Helper()
	var got, want any
	isJSON := json.Unmarshal([]byte(reply), &got) == nil
	if g.rewrite {
		if isJSON {
			reply = foldJSON(got, "") + "\n"
		}
		g.replies = append(g.replies, txtar.File{Name: request, Data: []byte(reply)})
		return
	}
	if len(g.replies) == 0 || g.replies[0].Name != request {
		g.t.Fatalf("%q is not next in the golden file", request)
	}
	golden := g.replies[0].Data
	g.replies = g.replies[1:]
	if !isJSON || json.Unmarshal(golden, &want) != nil {
		got, want = reply, string(golden)
	}
	if found := regressions("", want, got); len(found) > 0 {
		g.t.Errorf("%s:\n%s", request, strings.Join(found, "\n"))
	}
}

// regressions lists what got lacks of want, or has with another value.
func regressions(path string, want, got any) (found []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if key == "next" && hasMoved(got) {
					continue // The release advised a step that tested nothing, or could only fail.
				}
				if reworded(path, key, want[key], got[key]) {
					continue
				}
				if value, ok := got[key]; ok {
					found = append(found, regressions(path+"."+key, want[key], value)...)
				} else {
					found = append(found, path+"."+key+" is missing")
				}
			}
			return found
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				found = append(found, regressions(fmt.Sprint(path, ".", i), want[i], got[i])...)
			}
			return found
		}
	}
	if reflect.DeepEqual(want, got) {
		return nil
	}
	return []string{fmt.Sprintf("%s:\n\t got %s\n\twant %s", path, compactJSON(got), compactJSON(want))}
}

// reworded reports whether got is prose that may stand for want: a tool's description with more at
// its end, any description of a key of a file, or a hint that names tools in place of commands.
func reworded(path, key string, want, got any) bool {
	before, _ := want.(string)
	after, _ := got.(string)
	if key == "hint" {
		before = strings.Replace(before, ", or job_list,", "", 1)
		return before != "" && (after == before || after == api.FullSet.Word(before))
	}
	ofFile := strings.HasPrefix(path, ".properties.")
	return key == "description" && before != "" && (strings.HasPrefix(after, before) || ofFile && after != "")
}

// hasMoved reports whether a reply is about a job whose base has moved, or a batch with one.
func hasMoved(reply map[string]any) bool {
	jobs, _ := reply["jobs"].([]any)
	return reply["moved"] != nil || slices.ContainsFunc(jobs, func(j any) bool { return hasMoved(j.(map[string]any)) })
}

func compactJSON(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // It was decoded from JSON.
	}
	return strings.TrimSpace(text.String())
}

// foldJSON gives each member of a long object or list a line, and keeps a short one on one.
func foldJSON(value any, indent string) string {
	const long = 500
	text := compactJSON(value)
	if len(text) < long {
		return text
	}
	var members []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			members = append(members, compactJSON(key)+": "+foldJSON(value[key], indent+"\t"))
		}
	case []any:
		for _, element := range value {
			members = append(members, foldJSON(element, indent+"\t"))
		}
	default:
		return text
	}
	return text[:1] + "\n\t" + indent + strings.Join(members, ",\n\t"+indent) + "\n" + indent + text[len(text)-1:]
}

func TestAGoldenReplyMayOnlyGainFields(t *testing.T) {
	t.Parallel()
	const golden = `{"a": null, "b": [{"c": 1}]}`
	for reply, count := range map[string]int{
		`{"a": null, "b": [{"c": 1, "new": 2}], "new": 3}`: 0,
		`{"b": [{"c": 1}]}`:                      1,
		`{"a": 0, "b": [{"c": "1"}]}`:            2,
		`{"a": null, "b": [{"c": 1}, {"c": 1}]}`: 1,
		`{"a": null, "b": null}`:                 1,
	} {
		found := regressions("", fromJSON[any](t, []byte(golden)), fromJSON[any](t, []byte(reply)))
		if len(found) != count {
			t.Errorf("%s has the regressions %q, want %d", reply, found, count)
		}
	}
}
