package strict

import (
	"encoding/json"
	"math/big"

	"go.yaml.in/yaml/v4"
)

// AppendJSON appends the value as JSON on one line. Numbers keep every digit.
func (n Node) AppendJSON(b []byte) []byte {
	switch {
	case n.Empty():
		return append(b, "null"...)
	case n.IsMap():
		b = append(b, '{')
		for i, e := range n.Entries() {
			if i > 0 {
				b = append(b, ',')
			}
			b = e.Value.AppendJSON(append(AppendString(b, e.Name), ':'))
		}
		return append(b, '}')
	case n.y.Kind == yaml.SequenceNode:
		b = append(b, '[')
		for i, item := range n.List() {
			if i > 0 {
				b = append(b, ',')
			}
			b = item.AppendJSON(b)
		}
		return append(b, ']')
	}
	switch n.y.ShortTag() {
	case "!!bool":
		if n.Bool() {
			return append(b, "true"...)
		}
		return append(b, "false"...)
	case "!!int", "!!float":
		return append(b, n.number()...)
	default:
		return AppendString(b, n.y.Value)
	}
}

func (n Node) number() string {
	text := n.y.Value
	if json.Valid([]byte(text)) {
		return text
	}
	if len(text) > 1 && text[0] == '0' && '0' <= text[1] && text[1] <= '9' {
		n.Fail("a number with a leading zero could be octal, decimal or text", "drop the zero, or put the value in quotes")
		return "0"
	}
	if i, ok := new(big.Int).SetString(text, 0); ok {
		return i.String()
	}
	return n.Decimal()
}

// AppendString appends text as a JSON string.
func AppendString(b []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always has a JSON form
	return append(b, quoted...)
}
