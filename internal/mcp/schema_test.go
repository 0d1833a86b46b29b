package mcp

import (
	"strings"
	"testing"

	"remit/internal/fault"
)

type exampleArgs struct {
	Task  string `json:"task"`
	Limit int    `json:"limit,omitempty"`
	Notes []struct {
		Title string `json:"title"`
		File  string `json:"file,omitempty"`
	} `json:"notes,omitempty"`
}

func TestNullCountsAsLeftOut(t *testing.T) {
	args, err := decode[exampleArgs]([]byte(`{"task": "t", "limit": 5.0, "notes": [{"title": "n", "file": null}]}`))
	if err != nil || args.Limit != 5 || args.Notes[0].Title != "n" {
		t.Errorf("got %+v, %v", args, err)
	}
}

func TestABadArgumentIsNamed(t *testing.T) {
	for data, want := range map[string]string{
		``:                             `invalid arguments: required: missing properties: ["task"]`,
		`null`:                         `invalid arguments: required: missing properties: ["task"]`,
		`{"task": " "}`:                `invalid arguments: required: missing properties: ["task"]`,
		`[]`:                           `the arguments are not a JSON object`,
		`{"task": "t", "x": null}`:     `invalid arguments: unexpected additional properties ["x"]`,
		`{"task": ["a has type b"]}`:   `invalid argument task: has type "array", want "string"`,
		`{"task": "t", "limit": 1.5}`:  `invalid argument limit: has type "number", want "integer"`,
		`{"task": "t", "limit": 3e9}`:  `invalid argument limit: maximum`,
		`{"task": "t", "notes": [{}]}`: `invalid argument notes[]: required: missing properties: ["title"]`,
		`{"notes": [{"title": 1}]}`:    `invalid argument notes[].title: has type "integer", want "string"`,
	} {
		_, err := decode[exampleArgs]([]byte(data))
		if !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("%s: got %v, want %s", data, err, want)
		} else if e := fault.From(err); !strings.HasPrefix(e.Message, want) || !strings.Contains(e.Hint, "task, limit") {
			t.Errorf("%s: got %s (%s), want %s", data, e.Message, e.Hint, want)
		}
	}
}
