package config

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lists"
)

// SchemaNames lists the kinds of file that [Schema] describes.
func SchemaNames() []string { return []string{"project", "batch", "user"} }

// Schema returns the JSON Schema of a kind of file, as indented JSON. Every
// file that loads is valid under it, and no file with an unknown key is.
func Schema(name string) ([]byte, error) {
	var s *jsonschema.Schema
	switch name {
	case "project":
		defaults := defaultProjectFile()
		defaults.Setup.Timeout = contract.DefaultCommandTimeout // The loader sets it only if there are commands.
		s = fileSchema("Remit: a repository's "+ProjectFile, defaults)
	case "batch":
		s = fileSchema("Remit: a batch file", batchFile{Version: formatVersion})
	case "user":
		s = fileSchema("Remit: the user's config.toml", defaultUser())
	default:
		return nil, fault.New(fault.InvalidArgument, "there is no schema named %q", name).
			WithHint("name one of %s", strings.Join(SchemaNames(), ", "))
	}
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("write the %s schema: %w", name, err)
	}
	return append(text, '\n'), nil
}

func fileSchema[File any](title string, defaults File) *jsonschema.Schema {
	s := schemaOf(reflect.ValueOf(defaults))
	// TOML editors know no later draft.
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", title
	if version := s.Properties["version"]; version != nil {
		version.Maximum = new(float64(formatVersion))
	}
	return s
}

// schemaOf describes what [decoder.decode] takes for the type of defaults.
func schemaOf(defaults reflect.Value) *jsonschema.Schema {
	t := defaults.Type()
	switch t {
	case reflect.TypeFor[contract.Duration]():
		const duration = `^\s*([0-9.]+ *[A-Za-zµμ]+ *)+\s*$`
		return &jsonschema.Schema{Type: "string", Pattern: duration, Examples: []any{"90s", "45m", "2h"}}
	case reflect.TypeFor[contract.Lane]():
		return keywordSchema([]string{string(contract.Coding), string(contract.Other)}, "sonstiges")
	}
	switch t.Kind() {
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Int:
		return &jsonschema.Schema{Type: "integer", Minimum: new(1.0), Maximum: new(float64(math.MaxInt32))}
	case reflect.Float64:
		return &jsonschema.Schema{Type: "number", ExclusiveMinimum: new(0.0), Maximum: new(float64(math.MaxInt32))}
	case reflect.Slice:
		item := schemaOf(initial(t.Elem()))
		list := &jsonschema.Schema{Type: "array", Items: item, MaxItems: new(contract.MaxPatterns)}
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{list, item.CloneSchemas()}}
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(reflect.Zero(t.Elem()))}
	case reflect.Struct:
		return tableSchema(defaults)
	default:
		return &jsonschema.Schema{Type: "string"}
	}
}

func tableSchema(defaults reflect.Value) *jsonschema.Schema {
	nothing := &jsonschema.Schema{Not: &jsonschema.Schema{}}
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: nothing}
	if reflect.PointerTo(defaults.Type()).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		s.Type, s.Types = "", []string{"object", "string"}
	}
	for _, field := range keyFields(defaults.Type()) {
		value := defaults.FieldByIndex(field.Index)
		key, property := keyOf(field), schemaOf(value)
		if enum, ok := field.Tag.Lookup("enum"); ok {
			property = keywordSchema(strings.Split(enum, ","))
		}
		property.Description = field.Tag.Get("doc")
		if kind := value.Kind(); kind == reflect.Bool || kind != reflect.Struct && !value.IsZero() {
			// Text, numbers and lists of them always have a JSON form.
			property.Default, _ = json.Marshal(value.Interface())
		}
		if strings.HasSuffix(property.Description, "; required.") {
			s.Required = append(s.Required, key)
		}
		s.Properties[key] = property
		s.PropertyOrder = append(s.PropertyOrder, key)
	}
	return s
}

// keywordSchema returns a schema whose enum lets editors offer the words. It also accepts the words and their aliases
// in any letter case, by spelling both cases out, since JSON Schema's patterns have no flag for that.
func keywordSchema(words []string, aliases ...string) *jsonschema.Schema {
	offered := lists.Map(words, func(word string) any { return word })
	var pattern strings.Builder
	for _, r := range strings.Join(append(aliases, words...), "|") {
		if unicode.IsLetter(r) {
			fmt.Fprintf(&pattern, "[%c%c]", r, unicode.ToUpper(r))
		} else {
			pattern.WriteRune(r)
		}
	}
	anyCase := `^\s*(` + pattern.String() + `)\s*$`
	return &jsonschema.Schema{Type: "string", AnyOf: []*jsonschema.Schema{{Enum: offered}, {Pattern: anyCase}}}
}
