package canon

import (
	"encoding/json"
	"fmt"
	"strings"
)

// JoinParts takes an answer in several parts. It returns the policy's result,
// which is the structured part or else the texts, and as JSON whatever else
// must get the result's labels, or nil.
func JoinParts(structured any, texts []string, others []any) (result, rest []byte) {
	if structured == nil {
		result = []byte(strings.Join(texts, "\n"))
	} else {
		result = jsonOrText(structured)
	}
	var values []json.RawMessage
	for _, other := range others {
		values = append(values, jsonOrText(other))
	}
	for _, text := range texts {
		switch {
		case text == string(result):
		case json.Valid([]byte(text)): // so that its strings count as decoded, and its keys not at all
			values = append(values, json.RawMessage(text))
		default:
			values = append(values, jsonOrText(text))
		}
	}
	if values != nil {
		rest = jsonOrText(values)
	}
	return result, rest
}

// jsonOrText writes a value that is no JSON as text, since its strings must still be fingerprinted.
func jsonOrText(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		return jsonOrText(fmt.Sprintf("%+v", value))
	}
	return text
}
