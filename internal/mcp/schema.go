package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/lazy"
)

// schemaFor describes the struct A with one type for each value, since some
// clients reject the unions with null that are inferred for slices and pointers.
func schemaFor[A any](set api.ToolSet, options *jsonschema.ForOptions) (*jsonschema.Schema, error) {
	s, err := jsonschema.For[A](options)
	if err != nil {
		return nil, err
	}
	dropNull(s)
	if set == api.BriefSet {
		isLease := func(name string) bool { return name == "lease" }
		delete(s.Properties, "lease")
		s.Required, s.PropertyOrder = slices.DeleteFunc(s.Required, isLease), slices.DeleteFunc(s.PropertyOrder, isLease)
	}
	return s, nil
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
func decode[A any](set api.ToolSet, data json.RawMessage) (args A, err error) {
	// These bounds would only be noise in the schema that clients get.
	integer := &jsonschema.Schema{Type: "integer", Minimum: new(-1.0 * math.MaxInt32), Maximum: new(1.0 * math.MaxInt32)}
	s, err := schemaFor[A](set, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[int](): integer},
	})
	if err != nil {
		return args, err
	}
	var given map[string]any
	if len(data) > 0 && json.Unmarshal(data, &given) != nil {
		return args, fault.New(fault.InvalidArgument, "the arguments are not a JSON object").WithHint("%s", usage(s))
	}
	dropEmpty(s, given)
	if err := validate(s, given, ""); err != nil {
		return args, err
	}
	// Encoding the arguments again turns 5.0 into 5, which decodes as an integer.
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

// complaint picks out of the validator's error the property that is at fault.
var complaint = lazy.Regexp(`(?s)^validating root: (?:validating /properties/(\w+)|` +
	`(?:unexpected additional properties|required: missing properties:) \[("(?:[^"\\]|\\.)*"))`)

// validate returns an error that names the argument within value that does not fit s. The validator's errors
// name schemas rather than values, so validate descends into the part that is at fault.
func validate(s *jsonschema.Schema, value any, name string) error {
	validator, err := s.Resolve(nil)
	if err != nil {
		return err
	}
	if err = validator.Validate(value); err == nil {
		return nil
	}
	items, _ := value.([]any)
	for i := 0; s.Items != nil && i < len(items); i++ {
		if err := validate(s.Items, items[i], fmt.Sprintf("%s[%d]", name, i)); err != nil {
			return err
		}
	}
	parts := complaint().FindStringSubmatch(err.Error())
	if parts == nil {
		return fault.New(fault.InvalidArgument, "the argument %s must be a JSON %s", name, s.Type).
			WithHint("give it the type that the tool's input schema names")
	}
	property, _ := strconv.Unquote(parts[2])
	property = cmp.Or(parts[1], property)
	name = strings.TrimPrefix(name+"."+property, ".")
	switch object, _ := value.(map[string]any); {
	case parts[1] != "":
		return validate(s.Properties[property], object[property], name)
	case s.Properties[property] == nil:
		return fault.New(fault.InvalidArgument, "%.60q is not an argument of this tool", name).WithHint("%s", usage(s))
	}
	return fault.New(fault.InvalidArgument, "the argument %s is missing or empty", name).
		WithHint("%s", s.Properties[property].Description)
}

func usage(s *jsonschema.Schema) string { return "use only " + strings.Join(s.PropertyOrder, ", ") }
