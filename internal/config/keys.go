package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A knownKey is one field of a file's declaration.
type knownKey struct {
	name   string
	header string // of the table that holds the key; empty at the top level
	field  reflect.StructField
}

// keysOf lists the keys of a table, then those of the tables within it.
// The table's dotted name is prefix, with its final dot.
func keysOf(table reflect.Type, header, prefix string) []knownKey {
	var own, nested []knownKey
	for field := range table.Fields() {
		name := field.Tag.Get("toml")
		own = append(own, knownKey{name, header, field})
		switch t, path := field.Type, prefix+name; {
		case t.Kind() == reflect.Struct:
			nested = append(nested, keysOf(t, "["+path+"]", path+".")...)
		case t.Kind() == reflect.Map:
			nested = append(nested, keysOf(t.Elem(), "["+path+".NAME]", path+".NAME.")...)
		case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
			nested = append(nested, keysOf(t.Elem(), "[["+path+"]]", path+".")...)
		}
	}
	return append(own, nested...)
}

// unknownKey explains a key that its table does not have, by the likeliest
// mistake: the wrong table, the wrong file, or a typo.
func (d decoder) unknownKey(table reflect.Type, key string, in place) error {
	at := in.key(key)
	unknown := at.errorf("unknown key %.60q", at.name)
	siblings := slices.DeleteFunc(keysOf(table, "", ""), func(k knownKey) bool { return k.header != "" })
	nearest, distance := nearestKey(siblings, key)
	project, user := reflect.TypeFor[projectFile](), reflect.TypeFor[userFile]()

	switch {
	case tablesWith(d.file, key) != "":
		hint := key + " belongs " + tablesWith(d.file, key)
		if distance == 1 {
			return unknown.WithHint("did you mean %q? %s", nearest.name, hint)
		}
		return unknown.WithHint("%s", hint)
	case d.file == project && tablesWith(user, key) != "":
		return at.errorf("a repository cannot set %q", key).
			WithHint("%s belongs in your own config.toml, %s", key, tablesWith(user, key))
	case d.file == user && tablesWith(project, key) != "" && distance > 1:
		return unknown.WithHint("%s belongs in a repository's %s, %s", key, ProjectFile, tablesWith(project, key))
	case distance <= 2:
		return unknown.WithHint("did you mean %q?", nearest.name)
	}
	names := make([]string, len(siblings))
	for i, k := range siblings {
		names[i] = k.name
	}
	return unknown.WithHint("the nearest known key is %q; the keys here are %s", nearest.name, strings.Join(names, ", "))
}

// tablesWith says in words where file takes key, if anywhere.
func tablesWith(file reflect.Type, key string) string {
	var tables []string
	for _, k := range keysOf(file, "", "") {
		switch {
		case k.name != key:
		case k.header == "":
			tables = append(tables, "at the top level (a plain key goes above the first [table])")
		default:
			tables = append(tables, "under "+k.header)
		}
	}
	return strings.Join(tables, " or ")
}

func nearestKey(keys []knownKey, name string) (nearest knownKey, distance int) {
	name = strings.ToLower(name)
	for i, k := range keys {
		if d := levenshtein.ComputeDistance(name, k.name); i == 0 || d < distance {
			nearest, distance = k, d
		}
	}
	return nearest, distance
}
