package canon

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxOwnJSON = MaxJSONSize - 1<<20 // leaves a condition room to add to the arguments
	maxStandIn = 1 << 20
)

// A Payload is an argument that may be too large for JSON, or no text: a
// request's body, a file's content, a command's input. Rules and guards see all
// of it. The log and an approver then get a stand-in, which is the text in its
// first MiB, and NAME_sha256, so that an approval is for these bytes alone.
type Payload struct {
	Name, Text string
	standIn    string
}

// Args completes the arguments of a call. values holds one or more strings, or lists and
// objects of them, and becomes the result's. The payload is left out if it has no Name.
func (p *Payload) Args(values map[string]any) *Parsed {
	if !allText(values) { // as JSON they would say something else
		return &Parsed{Err: errors.New("one of them is not UTF-8")}
	}
	fits := len(p.Text) <= maxOwnJSON && utf8.ValidString(p.Text)
	var text []byte
	if fits {
		text = p.object(values, p.Text)
	}
	if p.Name != "" && (!fits || len(text) > maxOwnJSON) {
		sum := sha256.Sum256([]byte(p.Text))
		p.standIn, values[p.Name+"_sha256"] = readable(p.Text), hex.EncodeToString(sum[:])
		text = p.object(values, p.standIn)
	}
	if len(text) > maxOwnJSON {
		return &Parsed{Err: fmt.Errorf("they are larger than the limit of %d MiB", maxOwnJSON>>20)}
	}
	if p.Name != "" {
		values[p.Name] = cmp.Or(p.standIn, p.Text)
	}
	return &Parsed{JSON: text, Values: values}
}

// object writes the payload last, where it keeps a reader from nothing else.
func (p *Payload) object(values map[string]any, payload string) []byte {
	b, _ := appendObject(make([]byte, 0, 256+len(payload)+len(payload)/8), values, 0) // strings always have a JSON form
	if p.Name == "" {
		return b
	}
	b[len(b)-1] = ','
	return append(appendString(append(appendString(b, p.Name), ':'), payload), '}')
}

// Restore puts the whole payload in the place of its stand-in.
func (p *Payload) Restore(args map[string]any) {
	if p.standIn != "" && args[p.Name] == p.standIn {
		args[p.Name] = p.Text
	}
}

func allText(value any) bool {
	switch v := value.(type) {
	case string:
		return utf8.ValidString(v)
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !allText(item) })
	case map[string]any:
		for key, item := range v {
			if !utf8.ValidString(key) || !allText(item) {
				return false
			}
		}
	}
	return true
}

func readable(payload string) string {
	text := strings.Map(func(r rune) rune {
		if r == utf8.RuneError || unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, payload[:min(len(payload), maxStandIn)])
	if len(payload) > maxStandIn {
		text += fmt.Sprintf("\n[and %d more bytes]", len(payload)-maxStandIn)
	}
	return text
}
