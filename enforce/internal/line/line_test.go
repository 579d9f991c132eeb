package line_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/line"
)

// Whatever is read as a call must be the call that Go's own decoder reads.
func FuzzParse(f *testing.F) {
	f.Add(`{"tool":"refund","args":{"amount":5},"session":7,"agent":{"id":"a","role":"r","level":2},"want":"deny"}`)
	f.Add(`{"Tool":"a\u0062","agent":"x","facts":{"a":[1]},"time":"2027-01-04 09:00:00z","result":"ok","other":1,"task":null}`)
	f.Add(`{"tool":"a","TOOL":"b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		l, err := line.Parse([]byte(text))
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(text), &fields))
		var tool, args json.RawMessage
		for key, value := range fields {
			switch key = strings.ToLower(key); {
			case string(value) == "null":
			case key == "tool":
				require.Nil(t, tool, "two tools")
				tool = value
			case key == "args":
				require.Nil(t, args, "two sets of arguments")
				args = value
			}
		}
		name := string(tool)
		_ = json.Unmarshal(tool, &name) // a number stays as it is spelled
		assert.Equal(t, name, l.Tool)
		assert.Equal(t, args, l.Args)
	})
}

func TestTimesAsPeopleSpellThem(t *testing.T) {
	at := func(text string) (time.Time, error) {
		l, err := line.Parse([]byte(`{"tool":"a","time":"` + text + `"}`))
		return l.Time, err
	}
	for _, text := range []string{"2027-01-04T09:00:00Z", " 2027-01-04 09:00:00z", "2027-01-04T10:00:00+0100", "2027-01-04T10:00+01:00"} {
		got, err := at(text)
		require.NoError(t, err, text)
		assert.Equal(t, "2027-01-04T09:00:00Z", got.UTC().Format(time.RFC3339), text)
	}
	for text, ok := range map[string]bool{
		"1970-01-01T00:00:00Z": true, "1969-12-31T23:59:59Z": false, "2200-12-31T23:59:59Z": true, "2201-01-01T00:00:00Z": false,
		"2027-01-04T09:00:00": false, "04/01/2027": false,
	} {
		_, err := at(text)
		assert.Equal(t, ok, err == nil, text)
	}
}
