package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// An object is part of a body that is valid JSON. Reading it keeps the first
// error, so check err once, after the last read. Unlike encoding/json it refuses
// a key that it reads if that is repeated, or is there in another letter case.
type object struct {
	name    string // empty for the body
	members []member
	err     *error
}

type member struct{ key, value []byte }

// maxMembers bounds the objects that frame a call. Its arguments are not among them.
const maxMembers = 1000

// split returns o with the members of text.
func (o object) split(text []byte) object {
	if bytes.TrimSpace(text)[0] != '{' {
		o.refuse("", "must be an object")
		return o
	}
	o.members = make([]member, 0, 3)
	for quoted, value := range canon.Members(text) {
		key, ok := canon.Unquote(quoted)
		if !ok {
			o.refuse("", "has a key that is not UTF-8")
		}
		if len(o.members) == maxMembers {
			o.refuse("", fmt.Sprintf("has more than %d keys", maxMembers))
			break
		}
		o.members = append(o.members, member{key, value})
	}
	return o
}

func (o object) path(key string) string {
	if o.name == "" || key == "" {
		return o.name + key
	}
	return o.name + "." + key
}

func (o object) refuse(key, why string) {
	if *o.err != nil {
		return
	}
	if path := o.path(key); path != "" {
		*o.err = fail(http.StatusBadRequest, "%q %s", path, why)
	} else {
		*o.err = fail(http.StatusBadRequest, "the body %s", why)
	}
}

// raw returns a member as it was spelled, or nil if it is absent or null.
func (o object) raw(key string) (text json.RawMessage) {
	for _, m := range o.members {
		switch exact := string(m.key) == key; {
		case exact && text != nil:
			o.refuse(key, "is repeated")
		case exact:
			text = m.value
		case bytes.EqualFold(m.key, []byte(key)):
			o.refuse(string(m.key), "must be spelled "+key)
		}
	}
	if string(text) == "null" {
		return nil
	}
	return text
}

func (o object) need(keys ...string) {
	for _, key := range keys {
		if text := o.raw(key); text == nil || string(text) == `""` {
			o.refuse(key, "is required")
		}
	}
}

// only refuses other keys, since a misspelled one would go unjudged.
func (o object) only(keys ...string) {
	for _, m := range o.members {
		if key := string(m.key); !slices.Contains(keys, key) {
			o.refuse(key, "is unknown: the keys are "+strings.Join(keys, ", "))
		}
	}
}

func (o object) object(key string) object {
	if text := o.raw(key); text != nil {
		return object{name: o.path(key), err: o.err}.split(text)
	}
	return object{name: key, err: o.err}
}

// word returns a string of any length, in the body's memory.
func (o object) word(key string) []byte {
	quoted := o.raw(key)
	if quoted == nil {
		return nil
	}
	if quoted[0] == '"' {
		if text, ok := canon.Unquote(quoted); ok {
			return text
		}
	}
	o.refuse(key, "must be a string, in UTF-8")
	return nil
}

func (o object) text(key string) string {
	text := o.word(key)
	if len(text) > maxName {
		o.refuse(key, fmt.Sprintf("is longer than %d bytes", maxName))
	}
	return string(text)
}

// value returns a member that must be a T if it is there.
func value[T any](o object, key, kind string) (t T) {
	text := o.raw(key)
	if text == nil {
		return t
	}
	parsed, err := canon.Parse(text)
	t, ok := parsed.(T)
	if err != nil {
		o.refuse(key, "is not valid: "+err.Error())
	} else if !ok {
		o.refuse(key, "must be "+kind)
	}
	return t
}

func (o object) count(key string) int {
	n := value[int64](o, key, "a whole number")
	if n < 0 || n > math.MaxInt32 {
		o.refuse(key, "is out of range")
	}
	return int(n)
}

func (o object) values(key string) map[string]any { return value[map[string]any](o, key, "an object") }
