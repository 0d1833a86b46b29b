package main

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type mcpTool struct {
	Name, Description         string
	Annotations               jsonObject
	InputSchema, OutputSchema json.RawMessage
}

// An mcpSchema has the only keywords that every client takes.
type mcpSchema struct {
	Type, Description    string
	Properties           map[string]mcpSchema
	Required             []string
	Items                *mcpSchema
	AdditionalProperties *bool
}

func (c *mcpClient) tools() []mcpTool {
	return fromJSON[struct{ Tools []mcpTool }](c.t, c.await(c.request("tools/list", nil)).Result).Tools
}

func TestMCPSchemasSuitEveryClient(t *testing.T) {
	t.Parallel()
	const maxDescription = 2000
	c := newWorld(t, nil).mcp("agent")
	if ok, _ := regexp.MatchString(`(?s)mission_open.*job_start.*job_wait.*job_accept`, c.instructions); !ok || len(c.instructions) > maxDescription {
		t.Errorf("the instructions have %d bytes:\n%s", len(c.instructions), c.instructions)
	}
	var readOnly []string
	for _, tool := range c.tools() {
		if tool.Description == "" || len(tool.Description) > maxDescription || tool.OutputSchema != nil {
			t.Errorf("%s has a description of %d bytes, and the output schema %s", tool.Name, len(tool.Description), tool.OutputSchema)
		}
		if got := slices.Sorted(maps.Keys(tool.Annotations)); !slices.Equal(got, []string{"destructiveHint", "idempotentHint", "openWorldHint", "readOnlyHint", "title"}) {
			t.Errorf("%s has the annotations %v", tool.Name, got)
		}
		if tool.Annotations["readOnlyHint"] == true {
			readOnly = append(readOnly, tool.Name)
		}
		var schema mcpSchema
		decoder := json.NewDecoder(strings.NewReader(string(tool.InputSchema)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&schema); err != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
		schema.verify(t, tool.Name)
	}
	if !slices.Equal(readOnly, []string{"job_list", "job_read", "job_wait", "mission_show"}) {
		t.Errorf("the read-only tools are %v", readOnly)
	}
}

var ownersChoice = regexp.MustCompile(`executable|binary|command|opencode|provider|model|instruction|prompt|ponytail|sandbox|profile|env|owner|waive|extend`)

func (s mcpSchema) verify(t *testing.T, where string) {
	t.Helper()
	switch s.Type {
	case "string", "boolean", "integer", "number":
	case "array":
		s.Items.verify(t, where+"[]")
	case "object":
		if s.AdditionalProperties == nil || *s.AdditionalProperties {
			t.Errorf("%s takes additional properties", where)
		}
		for name, property := range s.Properties {
			if property.Description == "" || property.Type == "object" || ownersChoice.MatchString(name) {
				t.Errorf("%s.%s is undescribed, nested, or the owner's to choose", where, name)
			}
			property.verify(t, where+"."+name)
		}
	default:
		t.Errorf("%s has the type %q", where, s.Type)
	}
}

func TestMCPBriefSchemasSuitEveryClient(t *testing.T) {
	t.Parallel()
	for _, tool := range newWorld(t, nil).mcp("agent", "--brief").tools() {
		fromJSON[mcpSchema](t, tool.InputSchema).verify(t, tool.Name)
	}
}
