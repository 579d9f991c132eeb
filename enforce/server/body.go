package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// maxBody leaves room around the largest arguments that the gate takes.
const maxBody = canon.MaxJSONSize + 1<<20

// query makes an endpoint that takes a JSON object by POST and answers in JSON.
func (s *Server) query(answer func(*visit, object) (any, error)) http.Handler {
	return s.authenticated(func(w http.ResponseWriter, r *http.Request, v *visit) error {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			return fail(http.StatusMethodNotAllowed, "use POST")
		}
		text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return fail(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB", maxBody>>20)
		} else if err != nil {
			return fail(http.StatusBadRequest, "the body could not be read: %w", err)
		}
		body := parseObject("", bytes.TrimPrefix(text, []byte("\ufeff")), new(error))
		if *body.err != nil {
			return *body.err
		}
		reply, err := answer(v, body)
		if err == nil {
			writeJSON(w, reply)
		}
		return err
	})
}

// An object is part of a request's body. Reading it keeps the first error, so
// check err once, after the last read. Unlike encoding/json it refuses a key that
// is repeated, or is there only in another letter case.
type object struct {
	name    string // empty for the body
	members map[string]json.RawMessage
	err     *error
}

func parseObject(name string, text []byte, first *error) object {
	o := object{name: name, err: first}
	var err error
	if o.members, err = canon.Fields(text); err != nil {
		o.refuse("", "is no JSON object: "+err.Error())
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
func (o object) raw(key string) json.RawMessage {
	if text, ok := o.members[key]; ok {
		if string(text) == "null" {
			return nil
		}
		return text
	}
	for other := range o.members {
		if strings.EqualFold(other, key) {
			o.refuse(other, "must be spelled "+key)
		}
	}
	return nil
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
	for _, key := range slices.Sorted(maps.Keys(o.members)) {
		if !slices.Contains(keys, key) {
			o.refuse(key, "is unknown: the keys are "+strings.Join(keys, ", "))
		}
	}
}

func (o object) object(key string) object {
	if text := o.raw(key); text != nil {
		return parseObject(o.path(key), text, o.err)
	}
	return object{name: o.path(key), err: o.err}
}

// member returns a member that must be a T if it is there.
func member[T any](o object, key, kind string) (t T) {
	text := o.raw(key)
	if text == nil {
		return t
	}
	value, err := canon.Parse(text)
	t, ok := value.(T)
	if err != nil {
		o.refuse(key, "is not valid: "+err.Error())
	} else if !ok {
		o.refuse(key, "must be "+kind)
	}
	return t
}

func (o object) text(key string) string {
	s := member[string](o, key, "a string")
	if len(s) > maxName {
		o.refuse(key, "is longer than 256 bytes")
	}
	return s
}

func (o object) count(key string) int {
	n := member[int64](o, key, "a whole number")
	if n < 0 || n > math.MaxInt32 {
		o.refuse(key, "is out of range")
	}
	return int(n)
}

func (o object) values(key string) map[string]any { return member[map[string]any](o, key, "an object") }
