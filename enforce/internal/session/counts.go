package session

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// maxTools bounds the names in a session's counts. Dropping a count instead would loosen the rules that read it.
const maxTools = 20_000

var errManyTools = fmt.Errorf("session: it has called more than %d different tools, which is the limit", maxTools)

// counts is the stored form of what Finish notes. Processes add their calls
// together; the loop guard's state is that of the last to write.
type counts struct {
	Calls map[string]int `json:"calls"`
	Loop  []byte         `json:"loop"`
	// Active is when the last call finished, in Unix seconds.
	Active int64 `json:"active"`
	// The last write and what it added, so that one that only seemed to fail counts once.
	Batch uint64         `json:"batch"`
	Added map[string]int `json:"added"`
}

// before returns the calls without what the write named batch added, if that was the last.
func (c *counts) before(batch uint64) map[string]int {
	if c.Batch != batch {
		return c.Calls
	}
	return minus(c.Calls, c.Added)
}

// encode returns the tally as stored [counts]. Every busy session is written
// twice a second, and encoding/json would take as long as the store does.
func (t *tally) encode() []byte {
	b := append(make([]byte, 0, 100+len(t.loop)*4/3+64*len(t.total)), formatVersion)
	b = appendCalls(append(b, `{"calls":`...), t.total, nil)
	b = base64.StdEncoding.AppendEncode(append(b, `,"loop":"`...), t.loop)
	b = strconv.AppendInt(append(b, `","active":`...), t.active, 10)
	b = strconv.AppendUint(append(b, `,"batch":`...), t.session.batch, 10)
	b = appendCalls(append(b, `,"added":`...), t.calls, t.session.saved)
	return append(b, '}')
}

// appendCalls writes minus(calls, less) as a JSON object.
func appendCalls(b []byte, calls, less map[string]int) []byte {
	b = append(b, '{')
	for tool, n := range calls {
		if n -= less[tool]; n <= 0 {
			continue
		}
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		if strings.ContainsFunc(tool, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			quoted, _ := json.Marshal(tool) // a string always has a JSON form
			b = append(b, quoted...)
		} else {
			b = append(append(append(b, '"'), tool...), '"')
		}
		b = strconv.AppendInt(append(b, ':'), int64(n), 10)
	}
	return append(b, '}')
}

func plus(a, b map[string]int) map[string]int {
	sum := cloneMap(a)
	for tool, n := range b {
		sum[tool] += n
	}
	return sum
}

// minus returns the calls that a has and b has not.
func minus(a, b map[string]int) map[string]int {
	more := map[string]int{}
	for tool, n := range a {
		if n > b[tool] {
			more[tool] = n - b[tool]
		}
	}
	return more
}
