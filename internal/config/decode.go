package config

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/fault"
)

// A decoder fills the struct that declares a file. The TOML library's own
// would word its errors in Go's types, and give few of them a line.
//
// Each field has a toml tag with its key and a doc tag with one sentence. It
// is a bool, a number above zero, text, a list, a table or a map of tables.
// Text is limited by an enum tag, or parsed as its type demands. A table
// whose type has an UnmarshalText method may be written as text too.
type decoder struct {
	file reflect.Type
	// skip, if set, takes the error of each faulty key, which then counts as
	// left empty. Otherwise the first error ends the decoding.
	skip func(error)
}

func (d decoder) decode(dst reflect.Value, value any, at place) error {
	if text, ok := value.(string); ok {
		if parsed, err := parseText(dst, text); err != nil {
			return at.wrap(err)
		} else if parsed {
			return nil
		}
	}
	switch kind := dst.Kind(); kind {
	case reflect.Slice:
		return d.list(dst, value, at)
	case reflect.Struct, reflect.Map:
		if table, ok := value.(map[string]any); ok {
			return d.table(dst, table, at)
		}
	case reflect.Int, reflect.Float64:
		return decodeNumber(dst, value, at)
	case reflect.Bool:
		if b, ok := value.(bool); ok {
			dst.SetBool(b)
			return nil
		}
	default:
	}
	return mismatch(dst.Type(), value, at)
}

// parseText stores text in dst, and reports whether dst takes text at all.
func parseText(dst reflect.Value, text string) (ok bool, err error) {
	switch p := dst.Addr().Interface().(type) {
	case *contract.Pattern:
		*p, err = contract.ParsePattern(text)
	case *contract.Command:
		*p, err = contract.ParseCommand(text)
	case *contract.Duration:
		*p, err = contract.ParseDuration(text)
	case *contract.Lane:
		*p, err = contract.ParseLane(text)
	case encoding.TextUnmarshaler:
		err = p.UnmarshalText([]byte(text))
	default:
		if dst.Kind() != reflect.String {
			return false, nil
		}
		dst.SetString(strings.TrimSpace(text))
	}
	return true, err
}

func decodeNumber(dst reflect.Value, value any, at place) error {
	var n float64
	switch value := value.(type) {
	case int64:
		n = float64(value)
	case float64:
		n = value
	default:
		return mismatch(dst.Type(), value, at)
	}
	switch {
	case !(n > 0 && n <= math.MaxInt32):
		return at.errorf("%s must be above zero and at most %d, not %v", at.name, math.MaxInt32, value).
			WithHint("there is no value for unlimited; leave the key out to get its default")
	case dst.CanFloat():
		dst.SetFloat(n)
	case n == math.Trunc(n):
		dst.SetInt(int64(n))
	default:
		return mismatch(dst.Type(), value, at)
	}
	return nil
}

func (d decoder) list(dst reflect.Value, value any, at place) error {
	var items []any
	switch value := value.(type) {
	case []any:
		items = value
	case string, map[string]any:
		items = []any{value}
	default:
		return mismatch(dst.Type(), value, at)
	}
	if len(items) > contract.MaxPatterns {
		err := at.errorf("%s has %d entries, more than the limit of %d", at.name, len(items), contract.MaxPatterns)
		err.Code = fault.TooLarge
		return err.WithHint("shorten the list")
	}
	dst.SetZero()
	dst.Grow(len(items))
	dst.SetLen(len(items))
	for i, item := range items {
		if err := d.decode(dst.Index(i), item, at.item(i)); err != nil {
			dst.SetZero()
			return err
		}
	}
	return nil
}

// table decodes in the file's order, so that the first mistake is reported.
func (d decoder) table(dst reflect.Value, table map[string]any, at place) error {
	set := d.field
	if dst.Kind() == reflect.Map {
		dst.Set(reflect.MakeMap(dst.Type()))
		set = d.entry
	}
	inOrder := func(a, b string) int { return cmp.Or(at.keys[a].line-at.keys[b].line, cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(table), inOrder) {
		if err := set(dst, key, table[key], at); err != nil {
			if d.skip == nil {
				return err
			}
			d.skip(err)
		}
	}
	return nil
}

func (d decoder) entry(dst reflect.Value, key string, value any, table place) error {
	entry := reflect.New(dst.Type().Elem()).Elem()
	if err := d.decode(entry, value, table.key(key)); err != nil {
		return err
	}
	dst.SetMapIndex(reflect.ValueOf(key), entry)
	return nil
}

func (d decoder) field(dst reflect.Value, key string, value any, table place) error {
	at := table.key(key)
	for field, fieldValue := range dst.Fields() {
		if field.Tag.Get("toml") != key {
			continue
		}
		if enum, ok := field.Tag.Lookup("enum"); ok {
			return decodeEnum(fieldValue, strings.Split(enum, ","), value, at)
		}
		return d.decode(fieldValue, value, at)
	}
	return d.unknownKey(dst.Type(), key, table)
}

func decodeEnum(dst reflect.Value, choices []string, value any, at place) error {
	text, _ := value.(string)
	choice := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(choices, choice) {
		return at.errorf("%s cannot be %s", at.name, describe(value)).
			WithHint(`write one of "%s"`, strings.Join(choices, `", "`))
	}
	dst.SetString(choice)
	return nil
}

func mismatch(want reflect.Type, value any, at place) error {
	kind, hint := "text", "put one value in quotes"
	switch want.Kind() {
	case reflect.Bool:
		kind, hint = "true or false", "write true or false without quotes"
	case reflect.Int:
		kind, hint = "a whole number", "write digits without quotes, such as 5"
	case reflect.Float64:
		kind, hint = "a number", "write digits without quotes or a unit, such as 2.5"
	case reflect.Slice:
		kind, hint = "a list", `write ["one", "two"]`
	case reflect.Struct:
		kind, hint = "a table", fmt.Sprintf("write its keys on the lines below [%s]", at.name)
		if table, _, nested := strings.Cut(at.name, "."); nested {
			hint = fmt.Sprintf("write its keys on the lines below [%s.NAME]", table)
		}
	case reflect.Map:
		kind, hint = "named tables", fmt.Sprintf("begin each with [%s.NAME]", at.name)
	default:
	}
	if want == reflect.TypeFor[contract.Duration]() {
		kind, hint = "a duration", `write a number and a unit in quotes, such as "90s" or "45m"`
	}
	return at.errorf("%s takes %s, not %s", at.name, kind, describe(value)).WithHint("%s", hint)
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%.40q", value)
	case bool, int64, float64:
		return fmt.Sprint(value)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return "a date or a time"
}
