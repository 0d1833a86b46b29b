package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"remit/internal/api"
)

// A value is JSON whose objects keep the order of their members.
type value struct {
	// token is a scalar, or the delimiter that opens an object or an array.
	token json.Token
	// name is set for a member of an object.
	name  string
	items []value
}

func (v value) has(name string) bool {
	return slices.ContainsFunc(v.items, func(member value) bool { return member.name == name })
}

const (
	object = json.Delim('{')
	array  = json.Delim('[')
)

func valueOf(body any) (value, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return value{}, err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return readValue(d)
}

func readValue(d *json.Decoder) (v value, err error) {
	v.token, err = d.Token()
	if err != nil || v.token != object && v.token != array {
		return v, err
	}
	for d.More() {
		var name json.Token
		if v.token == object {
			if name, err = d.Token(); err != nil {
				return v, err
			}
		}
		item, err := readValue(d)
		if err != nil {
			return v, err
		}
		item.name, _ = name.(string)
		v.items = append(v.items, item)
	}
	_, err = d.Token()
	return v, err
}

// A cut limits the items of each list and the bytes of each text. The two limits grow together, so that
// neither lists nor texts crowd the others out.
const (
	// leastBytes keeps every id, hash and command of a reply whole.
	leastBytes   = 128
	bytesPerItem = 48
	mostItems    = maxMessage / 2 / bytesPerItem
	// unlimited cuts nothing that could fit in a message.
	unlimited = maxMessage
)

// A cutter writes JSON with at most so many items in a list, and bytes in a text.
type cutter struct {
	items, bytes int
	out          bytes.Buffer
	// cut names the fields that were shortened, without their indexes.
	cut []string
}

func (c *cutter) write(v value, field string) {
	switch v.token {
	case object:
		c.writeObject(v, field)
	case array:
		c.out.WriteByte('[')
		for i, item := range v.items[:min(len(v.items), c.items)] {
			c.separate(i)
			c.write(item, field+"[]")
		}
		c.out.WriteByte(']')
	default:
		if text, ok := v.token.(string); ok && len(text) > c.bytes {
			c.note(field)
			v.token = fmt.Sprintf("%s… [cut: %d bytes in all]", strings.ToValidUTF8(text[:c.bytes], ""), len(text))
		}
		c.encode(v.token)
	}
}

func (c *cutter) writeObject(v value, field string) {
	c.out.WriteByte('{')
	for i, member := range v.items {
		name := strings.TrimPrefix(field+"."+member.name, ".")
		c.separate(i)
		c.encode(member.name)
		c.out.WriteByte(':')
		c.write(member, name)
		if member.token == array && len(member.items) > c.items {
			c.note(name)
			// A list that was shortened before it came here has a total already, which is the true one.
			if total := member.name + "_total"; !v.has(total) {
				fmt.Fprintf(&c.out, `,"%s":%d`, total, len(member.items))
			}
		}
	}
	c.out.WriteByte('}')
}

// addMember adds to the object that was just written, which must not be empty.
func (c *cutter) addMember(name string, r api.Remark) {
	c.out.Truncate(c.out.Len() - len("}"))
	fmt.Fprintf(&c.out, `,"%s":`, name)
	c.encode(r)
	c.out.WriteByte('}')
}

func (c *cutter) separate(index int) {
	if index > 0 {
		c.out.WriteByte(',')
	}
}

func (c *cutter) note(field string) {
	if !slices.Contains(c.cut, field) {
		c.cut = append(c.cut, field)
	}
}

// encode writes a scalar or a remark, neither of which can fail.
func (c *cutter) encode(v any) {
	_ = writeJSON(&c.out, v)
	c.out.Truncate(c.out.Len() - len("\n"))
}
