package manual_test

// The parts in this file come from JSON Schemas, whose descriptions are plain text.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"remit/internal/api"
	"remit/internal/config"
	"remit/internal/lists"
	"remit/internal/manual"
	"remit/internal/mcp"
)

// A schema is as much of a JSON Schema as the manual shows.
type schema struct {
	Type                 any
	Description          string
	Default              json.RawMessage
	Enum, Required       []string
	AnyOf                []schema
	Items                *schema
	Properties           properties
	AdditionalProperties json.RawMessage
}

// properties keep the order in which they were written, which the schema library drops.
type properties []property

type property struct {
	name string
	schema
}

func (p *properties) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		next := property{name: fmt.Sprint(name)}
		if err := decoder.Decode(&next.schema); err != nil {
			return err
		}
		*p = append(*p, next)
	}
	return nil
}

// keys returns the table of the keys of one kind of config file.
func keys(t *testing.T, file string) string {
	t.Helper()
	data, err := config.Schema(file)
	must(t, err)
	var s schema
	must(t, json.Unmarshal(data, &s))
	return table([]string{"Key", "Type", "Default", "Meaning"}, keyRows(t, s, ""))
}

func keyRows(t *testing.T, parent schema, prefix string) (rows [][]string) {
	t.Helper()
	for _, p := range parent.Properties {
		key, value := prefix+p.name, p.schema
		if !strings.HasSuffix(p.Description, ".") {
			t.Fatalf("%s lacks a sentence in its doc tag", key)
		}
		meaning := manual.Markdown(p.Description)
		// The first alternative is the usual form: a list, or the keywords in lower case.
		if len(p.AnyOf) > 0 {
			value = p.AnyOf[0]
		}
		switch {
		case value.Items != nil && value.Items.Properties != nil:
			rows = append(rows, []string{code("[[" + key + "]]"), "list of tables", "", meaning})
			rows = append(rows, keyRows(t, *value.Items, key+".")...)
		case value.Properties != nil:
			rows = append(rows, []string{code("[" + key + "]"), "table", "", meaning})
			rows = append(rows, keyRows(t, value, key+".")...)
		case value.AdditionalProperties != nil:
			var entry schema
			must(t, json.Unmarshal(value.AdditionalProperties, &entry))
			rows = append(rows, []string{code("[" + key + ".NAME]"), "table", "", meaning})
			rows = append(rows, keyRows(t, entry, key+".NAME.")...)
		default:
			rows = append(rows, []string{code(key), value.kind(), defaultOf(t, p.schema), meaning})
		}
	}
	return rows
}

func (s schema) kind() string {
	switch {
	case s.Enum != nil:
		return strings.Join(lists.Map(s.Enum, code), ", ")
	case s.Items != nil:
		return "list of " + s.Items.kind()
	}
	return fmt.Sprint(s.Type)
}

func defaultOf(t *testing.T, s schema) string {
	t.Helper()
	if s.Default == nil {
		return ""
	}
	var text bytes.Buffer
	must(t, json.Compact(&text, s.Default))
	return code(text.String())
}

type tool struct {
	Name, Description string
	InputSchema       schema
}

// listTools asks a server for its tools, as a client does.
func listTools(t *testing.T, set api.ToolSet) []tool {
	t.Helper()
	client, server := net.Pipe()
	var serving sync.WaitGroup
	defer serving.Wait()
	defer client.Close()
	serving.Go(func() {
		defer server.Close()
		if err := mcp.Serve(t.Context(), nil, mcp.Options{Tools: set}, server, server); err != nil {
			t.Error(err)
		}
	})
	var reply struct{ Result struct{ Tools []tool } }
	replies := json.NewDecoder(client)
	for _, request := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`,
		`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`,
	} {
		_, err := io.WriteString(client, request+"\n")
		must(t, err)
		must(t, replies.Decode(&reply))
	}
	if len(reply.Result.Tools) == 0 {
		t.Fatal("the server lists no tools")
	}
	return reply.Result.Tools
}

// tools returns a section on each tool of a set.
func tools(t *testing.T, set api.ToolSet) string {
	t.Helper()
	var text strings.Builder
	for _, tool := range listTools(t, set) {
		arguments := table([]string{"Argument", "Type", "Meaning"}, argumentRows(tool.InputSchema, ""))
		fmt.Fprintf(&text, "### %s\n\n%s\n\n%s\n", tool.Name, manual.Markdown(tool.Description), arguments)
	}
	return text.String()
}

func argumentRows(parent schema, prefix string) (rows [][]string) {
	for _, p := range parent.Properties {
		kind := p.kind()
		if slices.Contains(parent.Required, p.name) {
			kind += ", required"
		}
		rows = append(rows, []string{code(prefix + p.name), kind, manual.Markdown(p.Description)})
		if p.Items != nil {
			rows = append(rows, argumentRows(*p.Items, prefix+p.name+"[].")...)
		}
	}
	return rows
}
