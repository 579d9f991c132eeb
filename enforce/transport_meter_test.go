package enforce_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

const (
	modelBudgets = `
budgets:
  - {id: tokens, unit: tokens, cap: 10000, per: task}
  - {id: money, unit: usd, cap: 0.03, per: task}
prices: {"large*": {input: 3, output: 15, cache_read: 0.3}}
`
	question = `{"model":"large-1","max_tokens":4000,"messages":[{"role":"user","content":"a riddle"}]}`
)

func (d *desk) spent() map[string]string {
	rows, err := d.Usage(d.ctx)
	require.NoError(d.t, err)
	spent := map[string]string{}
	for _, row := range rows {
		if !row.Used.IsZero() {
			spent[row.Budget] = row.Used.String()
		}
	}
	return spent
}

func TestAModelIsHeldToWhatIsLeft(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"usage":{"input_tokens":1000,"cache_read_input_tokens":2000,"output_tokens":800}}`)
	})
	b := newDesk(t, reaching(s)+modelBudgets).browser(nil)
	ask := func() int {
		b.fetch("POST", s.URL+"/v1/messages", question)
		var sent struct {
			Limit int `json:"max_tokens"`
		}
		require.NoError(t, json.Unmarshal([]byte(s.last().body), &sent))
		return sent.Limit
	}
	assert.InDelta(t, 1995, ask(), 5, "three cents, less the question")
	assert.Equal(t, map[string]string{"tokens": "3800", "money": "0.0156"}, b.spent())
	assert.InDelta(t, 955, ask(), 5)
	refusal(t, b.fails("POST", s.URL+"/v1/messages", question), verdict.Deny, "budget:money")
	for _, e := range b.entries("decision") {
		assert.Empty(t, e.Content.Args)
		assert.NotZero(t, e.Content.ArgsHash)
		assert.Contains(t, string(e.Content.Data), `"url":"`+s.URL+`/v1/messages"`, "where it went is kept")
	}
}

func TestWhatCannotBeMeteredDoesNotPassABudget(t *testing.T) {
	s := newSite(t, nil)
	b := newDesk(t, reaching(s)+`
budgets: [{id: money, unit: usd, cap: 1, per: task, when: 'tool == "http" && !args.path.endsWith("/speech")'}]`).browser(nil)
	for path, body := range map[string]string{
		"/v1/messages/batches": `{"requests":[]}`, "/v1/batches": `{"input_file_id":"f"}`, "/v1/Images/generations/": `{"prompt":"a cat"}`,
		"/v1/audio/transcriptions": "--b", "/v1/videos": `{"prompt":"a cat"}`, "/v1/threads/t/runs": `{"assistant_id":"a"}`,
	} {
		refusal(t, b.fails("POST", s.URL+path, body), verdict.Deny, "budget:money")
	}
	b.fetch("POST", s.URL+"/v1/audio/speech", `{"input":"hello"}`)
	b.fetch("GET", s.URL+"/v1/messages/batches", "")
	b.fetch("POST", s.URL+"/shipping/batches", `{"parcels":3}`)
	b.fetch("POST", s.URL+"/ci/runs", `{"branch":"main"}`)
}

func TestModelRequestsCanBeKept(t *testing.T) {
	s := newSite(t, nil)
	config := inMemory(t, reaching(s))
	config.KeepModelRequests = true
	b := openDesk(t, config).browser(nil)
	b.fetch("POST", s.URL+"/v1/messages", question)
	assert.Equal(t, question, s.last().body, "without a budget nothing changes")
	assert.Contains(t, string(b.entries("decision")[0].Content.Args), "a riddle")
}

func TestWhatAFailedCallToAModelCosts(t *testing.T) {
	const start = "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":7,\"output_tokens\":1}}}\n\n"
	const short = `{"model":"large-1","max_tokens":100,"stream":true}`
	busy := newSite(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	slow, gone := newSite(t, trickle("text/event-stream", start)), newSite(t, nil)
	mute := newSite(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	b := newDesk(t, reaching(busy, slow, gone, mute)+modelBudgets).browser(nil)
	gone.Close()
	b.fetch("POST", busy.URL+"/v1/messages", short)
	require.Error(t, b.fails("POST", gone.URL+"/v1/messages", short))
	b.fetch("POST", busy.URL+"/v1/messages", `{"to":"ada","text":"no model here"}`)
	refusal(t, b.fails("POST", busy.URL+"/v1/messages", `{"model":"unpriced"}`), verdict.Deny, "budget:money")
	refusal(t, b.fails("POST", busy.URL+"/v1/messages", `{"model":"large-1",}`), verdict.Deny, "budget:tokens")
	assert.Empty(t, b.spent())

	body := b.open("POST", slow.URL+"/v1/messages", short)
	readText(t, body, start)
	require.NoError(t, body.Close())
	assert.Equal(t, "107", b.spent()["tokens"])
	require.Error(t, b.fails("POST", mute.URL+"/v1/messages", short))
	assert.Equal(t, "219", b.spent()["tokens"], "a request that was sent keeps its estimate")
}

func TestABudgetWithItsOwnAmountIsNotMetered(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"usage":{"output_tokens":10}}`) })
	b := newDesk(t, reaching(s)+`
budgets: [{id: fees, unit: usd, amount: "2", cap: 10, per: task}, {id: seconds, unit: seconds, cap: 10, per: task}]
prices: {"large*": {input: 3, output: 15}}
`).browser(nil)
	b.fetch("POST", s.URL+"/v1/messages", question)
	assert.Equal(t, map[string]string{"fees": "2"}, b.spent())
}
