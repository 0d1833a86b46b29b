package mcp

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"remit/internal/fault"
)

// schemaFor describes the struct A with one type for each value, since some
// clients reject the unions with null that are inferred for slices and pointers.
func schemaFor[A any](options *jsonschema.ForOptions) (*jsonschema.Schema, error) {
	s, err := jsonschema.For[A](options)
	if err == nil {
		dropNull(s)
	}
	return s, err
}

func dropNull(s *jsonschema.Schema) {
	for _, name := range s.Types {
		if name != "null" {
			s.Type = name
		}
	}
	s.Types = nil
	if s.Items != nil {
		dropNull(s.Items)
	}
	for _, property := range s.Properties {
		dropNull(property)
	}
}

// decode returns the arguments in data, if they fit the schema of A.
func decode[A any](data json.RawMessage) (args A, err error) {
	// These bounds would only be noise in the schema that clients get.
	integer := &jsonschema.Schema{Type: "integer", Minimum: new(-1.0 * math.MaxInt32), Maximum: new(1.0 * math.MaxInt32)}
	s, err := schemaFor[A](&jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[int](): integer},
	})
	if err != nil {
		return args, err
	}
	validator, err := s.Resolve(nil)
	if err != nil {
		return args, err
	}
	hint := "use only " + strings.Join(s.PropertyOrder, ", ") + ", as the tool's input schema describes them"
	var given map[string]any
	if len(data) > 0 && json.Unmarshal(data, &given) != nil {
		return args, fault.New(fault.InvalidArgument, "the arguments are not a JSON object").WithHint("%s", hint)
	}
	dropEmpty(s, given)
	if err := validator.Validate(given); err != nil {
		return args, fault.New(fault.InvalidArgument, "%.300s", reword(err)).WithHint("%s", hint)
	}
	// Written anew, 5.0 is an integer.
	if data, err = json.Marshal(given); err != nil {
		return args, err
	}
	err = json.Unmarshal(data, &args)
	return args, err
}

// dropEmpty deletes what counts as left out: a null, and a blank text where one is required.
func dropEmpty(s *jsonschema.Schema, value any) {
	if items, ok := value.([]any); ok && s.Items != nil {
		for _, item := range items {
			dropEmpty(s.Items, item)
		}
	}
	object, _ := value.(map[string]any)
	for name, property := range s.Properties {
		text, isText := object[name].(string)
		if object[name] == nil || isText && strings.TrimSpace(text) == "" && slices.Contains(s.Required, name) {
			delete(object, name)
		}
		dropEmpty(property, object[name])
	}
}

// reword names the argument at fault, where the validator lists the schemas that
// lead to it. It leaves out a value of the wrong type, which may be of any size.
func reword(err error) string {
	layout := regexp.MustCompile(`(?s)^(?:validating (\S+): )*(?:type: .* (has type .*)|(.*))`)
	parts := layout.FindStringSubmatch(err.Error())
	name, cause := strings.TrimPrefix(parts[1], "/properties/"), parts[2]+parts[3]
	if name == "root" {
		return "invalid arguments: " + cause
	}
	return "invalid argument " + strings.NewReplacer("/properties/", ".", "/items", "[]").Replace(name) + ": " + cause
}
