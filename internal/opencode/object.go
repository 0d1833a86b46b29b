package opencode

import (
	"encoding/json"
)

// An object is a JSON object whose values Remit passes on unread.
type object map[string]json.RawMessage

// merge lays over on top of base. Objects merge key by key; any other value,
// a list too, replaces the one below it.
func merge(base, over json.RawMessage) json.RawMessage {
	lower, upper := decode[object](base), decode[object](over)
	if lower == nil || upper == nil {
		return over
	}
	for key, value := range upper {
		lower[key] = merge(lower[key], value)
	}
	return encode(lower)
}

// decode returns as much of data as fits a T.
func decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// encode marshals a value that cannot fail to marshal, such as one made of strings and valid JSON.
func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// at returns the value that a path of keys leads to, or nil.
func (o object) at(keys ...string) json.RawMessage {
	if len(keys) == 1 {
		return o[keys[0]]
	}
	return decode[object](o[keys[0]]).at(keys[1:]...)
}

// set stores value at a path of keys, and creates the objects on the way. A nil value deletes the last key.
func (o object) set(value json.RawMessage, keys ...string) {
	switch {
	case len(keys) == 1 && value == nil:
		delete(o, keys[0])
	case len(keys) == 1:
		o[keys[0]] = value
	case value != nil || o[keys[0]] != nil:
		inner := objectOf(o[keys[0]])
		inner.set(value, keys[1:]...)
		o[keys[0]] = encode(inner)
	}
}

// objectOf is [decode] for an object that is to be changed, and so must not be nil.
func objectOf(data []byte) object {
	if o := decode[object](data); o != nil {
		return o
	}
	return object{}
}
