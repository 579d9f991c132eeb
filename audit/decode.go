package audit

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// A cursor reads entries in the very layout that the encoder
// writes, several times as fast as encoding/json, to which it leaves any other.
// The texts that it returns are parts of one string.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) decision(id *ID, d *Decision) bool {
	c.need(`{"kind":"decision"`)
	c.hex(`,"id":`, (*[16]byte)(id))
	d.Time = c.time()
	if c.skip(`,"agent":{`) {
		c.agent(&d.Agent)
	}
	d.Session, d.Task, d.Parent, d.Grant = c.field(`,"session":`), c.field(`,"task":`), c.field(`,"parent":`), c.field(`,"grant":`)
	d.Tool = c.field(`,"tool":`)
	c.check(d.Verdict.UnmarshalText([]byte(c.field(`,"verdict":`))))
	d.Rule, d.Reason = c.field(`,"rule":`), c.field(`,"reason":`)
	c.check(d.Severity.UnmarshalText([]byte(c.field(`,"severity":`))))
	d.Category = c.field(`,"category":`)
	c.need(`,"policy":{`)
	d.Policy = verdict.PolicyID{Name: c.field(`"name":`), Version: c.field(`,"version":`), Hash: c.field(`,"hash":`)}
	c.need(`}`)
	d.Labels, d.Carried, d.Amounts = c.list(`,"labels":[`), c.list(`,"carried":[`), c.amounts(`,"amounts":[`)
	d.Conditions, d.Isolation, d.Held = c.list(`,"conditions":[`), c.field(`,"isolation":`), c.field(`,"held":`)
	d.Observed = c.skip(`,"observed":true`)
	return c.end()
}

func (c *cursor) outcome(o *Outcome) bool {
	c.need(`{"kind":"outcome"`)
	c.hex(`,"id":`, new([16]byte))
	o.Time = c.time()
	c.hex(`,"decision":`, (*[16]byte)(&o.Decision))
	o.Status = Status(c.field(`,"status":`))
	c.need(`,"size":`)
	o.Size = c.number()
	c.hex(`,"hash":`, (*[16]byte)(&o.Hash))
	o.Labels, o.Usage = c.list(`,"labels":[`), c.amounts(`,"usage":[`)
	return c.end()
}

// event takes those that have a body and keep no content.
func (c *cursor) event(kind *string, id *ID, e *Event, body *json.RawMessage) bool {
	c.need(`{"kind":`)
	*kind = c.text()
	c.hex(`,"id":`, (*[16]byte)(id))
	e.Time = c.time()
	if c.skip(`,"agent":{`) {
		c.agent(&e.Agent)
	}
	e.Session, e.Task = c.field(`,"session":`), c.field(`,"task":`)
	c.need(`,"body":`)
	text, closed := strings.CutSuffix(c.rest, "}")
	*body = json.RawMessage(text)
	return !c.failed && closed && json.Valid(*body)
}

func (c *cursor) agent(a *verdict.Agent) {
	a.ID = c.field(`"id":`)
	if a.ID != "" {
		c.skip(`,`)
	}
	if a.Role = c.field(`"role":`); a.Role != "" {
		c.skip(`,`)
	}
	if c.skip(`"level":`) {
		a.Level = int(c.number())
	}
	c.need(`}`)
}

func (c *cursor) end() bool {
	c.field(`,"kept":`)
	return !c.failed && c.rest == "}"
}

func (c *cursor) skip(text string) (found bool) {
	c.rest, found = strings.CutPrefix(c.rest, text)
	return found
}

func (c *cursor) need(text string) { c.failed = !c.skip(text) || c.failed }

func (c *cursor) check(err error) { c.failed = c.failed || err != nil }

// field returns the text after key, or "" if key does not come next.
func (c *cursor) field(key string) string {
	if !c.skip(key) {
		return ""
	}
	return c.text()
}

func (c *cursor) text() string {
	quoted := c.rest
	c.need(`"`)
	end := strings.IndexByte(c.rest, '"')
	if end >= 0 && plain(c.rest[:end]) {
		text := c.rest[:end]
		c.rest = c.rest[end+1:]
		return text
	}
	for end = 1; end < len(quoted) && quoted[end] != '"'; end++ {
		if quoted[end] == '\\' {
			end++
		}
	}
	end = min(end+1, len(quoted))
	var text string
	c.check(json.Unmarshal([]byte(quoted[:end]), &text))
	c.rest = quoted[end:]
	return text
}

func (c *cursor) hex(key string, to *[16]byte) {
	if c.skip(key) {
		c.check(unhex(to, []byte(c.text())))
	}
}

func (c *cursor) time() (t time.Time) {
	c.check(t.UnmarshalText([]byte(c.field(`,"time":`))))
	return t
}

func (c *cursor) number() int64 {
	digits := c.rest[:max(0, strings.IndexAny(c.rest, ",}"))]
	n, err := strconv.ParseInt(digits, 10, 64)
	c.check(err)
	c.rest = c.rest[len(digits):]
	return n
}

func (c *cursor) list(key string) (items []string) {
	for more := c.skip(key); more && !c.failed; more = c.more() {
		items = append(items, c.text())
	}
	return items
}

func (c *cursor) amounts(key string) (items []Amount) {
	for more := c.skip(key); more && !c.failed; more = c.more() {
		c.need(`{`)
		items = append(items, Amount{Budget: c.field(`"budget":`)})
		a := &items[len(items)-1]
		c.skip(`,`)
		a.Unit = c.field(`"unit":`)
		c.skip(`,`)
		c.check(a.Value.UnmarshalText([]byte(c.field(`"value":`))))
		c.need(`}`)
	}
	return items
}

// more passes the comma or the bracket after an item of a list.
func (c *cursor) more() bool {
	if c.skip(`,`) {
		return true
	}
	c.need(`]`)
	return false
}
