// Package line reads a call that is described as one line of JSON, and not run.
package line

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/verdict"
)

// A Line is such a call. What the text leaves out is zero.
type Line struct {
	Tool, Session, Task, Parent string

	Args   json.RawMessage
	Agent  *verdict.Agent
	Facts  *facts.Set
	Time   time.Time
	Result []byte
	Want   *verdict.Verdict
}

// Parse reads a line. Its arguments and result are parts of text.
func Parse(text []byte) (*Line, error) {
	l := new(Line)
	err := eachField(text, func(key string, raw json.RawMessage) (known bool, err error) {
		switch key {
		case "tool":
			l.Tool, err = parseName(raw)
		case "session":
			l.Session, err = parseName(raw)
		case "task":
			l.Task, err = parseName(raw)
		case "parent":
			l.Parent, err = parseName(raw)
		case "args":
			if l.Args = raw; raw[0] != '{' {
				err = errNoObject
			}
		case "agent":
			l.Agent, err = parseAgent(raw)
		case "facts":
			l.Facts = new(facts.Set)
			*l.Facts, err = facts.Parse(raw)
		case "time":
			l.Time, err = parseTime(raw)
		case "result":
			l.Result = parseResult(raw)
		case "want":
			l.Want = new(verdict.Verdict)
			err = json.Unmarshal(raw, l.Want)
		default:
			return false, nil
		}
		return true, err
	})
	if err == nil && l.Tool == "" {
		err = errors.New(`it has no "tool"`)
	}
	return l, err
}

var errNoObject = errors.New("it must be a JSON object")

// eachField calls read for each member that is not null, with its key in lower
// case: a key that was ignored for its spelling would change the call.
func eachField(object []byte, read func(key string, raw json.RawMessage) (known bool, err error)) error {
	fields, err := canon.Fields(object)
	if err != nil {
		return err
	}
	taken := make(map[string]bool, 8)
	for key, raw := range fields {
		if string(raw) == "null" {
			continue
		}
		key = strings.ToLower(key)
		if taken[key] {
			return fmt.Errorf("%q is given twice", key)
		}
		if taken[key], err = read(key, raw); err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
	}
	return nil
}

// parseName reads a string, or a number as it is spelled.
func parseName(raw json.RawMessage) (string, error) {
	value, err := canon.Parse(raw)
	switch v := value.(type) {
	case string:
		return v, nil
	case int64, uint64:
		return string(raw), nil
	}
	if err == nil {
		err = errors.New("it must be a string")
	}
	return "", err
}

func parseAgent(raw json.RawMessage) (agent *verdict.Agent, err error) {
	agent = new(verdict.Agent)
	if raw[0] != '{' {
		agent.ID, err = parseName(raw)
		return agent, err
	}
	return agent, eachField(raw, func(key string, raw json.RawMessage) (known bool, err error) {
		switch key {
		case "id":
			agent.ID, err = parseName(raw)
		case "role":
			agent.Role, err = parseName(raw)
		case "level":
			var level float64
			if json.Unmarshal(raw, &level) != nil || level != math.Trunc(level) || math.Abs(level) > math.MaxInt32 {
				err = errors.New("it must be a whole number")
			}
			agent.Level = int(level)
		default:
			return false, nil
		}
		return true, err
	})
}

// parseTime reads RFC 3339, which also allows lower case, and a space for the T.
func parseTime(raw json.RawMessage) (time.Time, error) {
	text, _ := parseName(raw)
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil && at.Year() >= 1970 && at.Year() <= 2200 {
			return at, nil
		}
	}
	return time.Time{}, errors.New("it must be a time from 1970 to 2200 with its zone, such as 2027-01-04T09:00:00Z")
}

// parseResult returns a string's text, and any other value as JSON.
func parseResult(raw json.RawMessage) []byte {
	if raw[0] == '"' {
		if text, err := canon.ParseString(string(raw)); err == nil {
			return append([]byte{}, text.(string)...)
		}
	}
	return raw
}
