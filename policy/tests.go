package policy

import (
	"strconv"
	"strings"
	"time"

	"github.com/stilegate/stilegate/policy/internal/strict"
)

// A Test is one entry of the policy's tests. Running it takes a whole gate.
type Test struct {
	Line int    // in the policy
	JSON []byte // the call, as one line for `stilegate eval`
}

// Tests returns the policy's tests in file order, which is the order to run them in.
func (p *Policy) Tests() []Test { return p.tests }

// An object is a JSON object being written.
type object []byte

func (o *object) add(key string, n strict.Node, value func(strict.Node) []byte) {
	if n.Given() {
		if len(*o) > 0 {
			*o = append(*o, ',')
		}
		*o = append(append(strict.AppendString(*o, key), ':'), value(n)...)
	}
}

func (o object) close() []byte { return append(append([]byte{'{'}, o...), '}') }

func (c *compiler) readTests(n strict.Node) {
	for _, item := range n.List() {
		f := item.Fields("a test", "tool", "args", "want", "agent", "session", "task", "parent", "facts", "time", "result", "name", "why")
		var o object
		o.add("tool", f.Need("tool"), jsonText)
		if o.add("args", f.Get("args"), jsonObject); !f.Get("args").Given() {
			o = append(o, `,"args":{}`...)
		}
		o.add("agent", f.Get("agent"), jsonAgent)
		for _, key := range []string{"session", "task", "parent", "name", "why"} {
			o.add(key, f.Get(key), jsonText)
		}
		o.add("facts", f.Get("facts"), jsonObject)
		o.add("time", f.Get("time"), jsonTime)
		o.add("result", f.Get("result"), func(n strict.Node) []byte { return n.AppendJSON(nil) })
		o.add("want", f.Get("want"), func(n strict.Node) []byte { return strict.AppendString(nil, n.OneOf(verdictWords...)) })
		c.tests = append(c.tests, Test{item.Line(), o.close()})
	}
}

func jsonText(n strict.Node) []byte { return strict.AppendString(nil, n.Text()) }

func jsonObject(n strict.Node) []byte {
	if !n.IsMap() {
		n.Entries() // reports anything but null
		return []byte("{}")
	}
	return n.AppendJSON(nil)
}

func jsonAgent(n strict.Node) []byte {
	f := n.Fields("an agent", "id", "role", "level")
	var o object
	o.add("id", f.Get("id"), jsonText)
	o.add("role", f.Get("role"), jsonText)
	o.add("level", f.Get("level"), func(n strict.Node) []byte { return strconv.AppendInt(nil, int64(n.Int(0, maxLevel)), 10) })
	return o.close()
}

// jsonTime takes YAML's spellings of a time, in which no zone means UTC.
func jsonTime(n strict.Node) []byte {
	text := strings.Replace(strings.ToUpper(n.Text()), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return strict.AppendString(nil, t.Format(time.RFC3339Nano))
		}
	}
	if text != "" {
		n.Fail("this is not a time", "write it as in 2027-01-31T09:30:00Z")
	}
	return nil
}
