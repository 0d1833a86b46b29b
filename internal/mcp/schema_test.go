package mcp

import (
	"testing"

	"remit/internal/api"
	"remit/internal/fault"
)

type exampleArgs struct {
	Task  string `json:"task" jsonschema:"what to do"`
	Limit int    `json:"limit,omitempty"`
	Notes []struct {
		Title string `json:"title" jsonschema:"one line"`
		File  string `json:"file,omitempty"`
	} `json:"notes,omitempty"`
}

func TestNullCountsAsLeftOut(t *testing.T) {
	args, err := decode[exampleArgs](api.FullSet, []byte(`{"task": "t", "limit": 5.0, "notes": [{"title": "n", "file": null}]}`))
	if err != nil || args.Limit != 5 || args.Notes[0].Title != "n" {
		t.Errorf("got %+v, %v", args, err)
	}
}

func TestABadArgumentIsNamed(t *testing.T) {
	for data, want := range map[string]string{
		``:                             `the argument task is missing or empty`,
		`null`:                         `the argument task is missing or empty`,
		`{"task": " "}`:                `the argument task is missing or empty`,
		`[]`:                           `the arguments are not a JSON object`,
		`{"task": "t", "x": null}`:     `"x" is not an argument of this tool`,
		`{"task": ["a has type b"]}`:   `the argument task must be a JSON string`,
		`{"task": "t", "limit": 1.5}`:  `the argument limit must be a JSON integer`,
		`{"task": "t", "limit": 3e9}`:  `the argument limit must be a JSON integer`,
		`{"task": "t", "notes": [{}]}`: `the argument notes[0].title is missing or empty`,
		`{"notes": [{"title": 1}]}`:    `the argument notes[0].title must be a JSON string`,
	} {
		_, err := decode[exampleArgs](api.FullSet, []byte(data))
		if !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("%s: got %v, want %s", data, err, want)
		} else if e := fault.From(err); e.Message != want || e.Hint == "" {
			t.Errorf("%s: got %s (%s), want %s", data, e.Message, e.Hint, want)
		}
	}
}
