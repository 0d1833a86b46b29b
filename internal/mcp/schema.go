package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"remit/internal/fault"
)

// schemaFor describes the struct A with one type for each value, since some
// clients reject the unions with null that are inferred for slices and pointers.
func schemaFor[A any]() (*jsonschema.Schema, error) {
	s, err := jsonschema.For[A](nil)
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

// decode returns the arguments in data, if they are as s describes. A null
// counts as left out, and so does a blank text where one is required.
func decode[A any](s *jsonschema.Schema, data json.RawMessage) (args A, err error) {
	var given map[string]any
	if len(data) > 0 && json.Unmarshal(data, &given) != nil {
		return args, fault.New(fault.InvalidArgument, "the arguments are not a JSON object").WithHint("%s", usage(s))
	}
	if err := conformObject(s, given, ""); err != nil {
		return args, err
	}
	// Written anew, 5.0 is an integer.
	if data, err = json.Marshal(given); err == nil {
		err = json.Unmarshal(data, &args)
	}
	return args, err
}

func conformObject(s *jsonschema.Schema, given map[string]any, prefix string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		property, known := s.Properties[name]
		if !known {
			return fault.New(fault.InvalidArgument, "%.60q is not an argument of this tool", prefix+name).WithHint("%s", usage(s))
		}
		if given[name] == nil {
			continue
		}
		if err := conform(property, given[name], prefix+name); err != nil {
			return err
		}
	}
	for _, name := range s.Required {
		if text, isText := given[name].(string); given[name] == nil || isText && strings.TrimSpace(text) == "" {
			return fault.New(fault.InvalidArgument, "the argument %s is missing or empty", prefix+name).WithHint("%s", s.Properties[name].Description)
		}
	}
	return nil
}

func conform(s *jsonschema.Schema, value any, name string) error {
	var ok bool
	switch value := value.(type) {
	case string:
		ok = s.Type == "string"
	case bool:
		ok = s.Type == "boolean"
	case float64:
		ok = s.Type == "number" || s.Type == "integer" && value == math.Trunc(value) && math.Abs(value) <= math.MaxInt32
	case map[string]any:
		if s.Type == "object" {
			return conformObject(s, value, name+".")
		}
	case []any:
		ok = s.Type == "array"
		for i := 0; ok && i < len(value); i++ {
			if err := conform(s.Items, value[i], fmt.Sprintf("%s[%d]", name, i)); err != nil {
				return err
			}
		}
	}
	if !ok {
		return fault.New(fault.InvalidArgument, "the argument %s must be a JSON %s", name, s.Type).
			WithHint("give it the type that the tool's input schema names")
	}
	return nil
}

func usage(s *jsonschema.Schema) string { return "use only " + strings.Join(s.PropertyOrder, ", ") }
