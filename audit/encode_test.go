package audit

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/quagmt/udecimal"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func requireJSON(t *testing.T, want any, got []byte) {
	t.Helper()
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	require.NoError(t, enc.Encode(want))
	require.Equal(t, b.String(), string(got)+"\n")
}

func TestEncoderAgreesWithEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "plain words", `"`, `\`, "\n", "\x00", "\x7f", "é", "\xff", "\xe2\x80", "\u2028", "\ufffd", "😀", "<&>"}
	text := func() (s string) {
		for range r.IntN(4) {
			s += pieces[r.IntN(len(pieces))]
		}
		return s
	}
	list := func() []string { return []string{text(), text()}[:r.IntN(3)] }
	amounts := func() []Amount {
		return []Amount{{text(), text(), udecimal.MustFromInt64(r.Int64()-1<<62, uint8(r.IntN(20)))}, {}}[:r.IntN(3)]
	}
	when := func() time.Time {
		return time.Unix(r.Int64N(3)*1e9, r.Int64N(3)*[]int64{1, 1e3, 123456789, 4e8}[r.IntN(4)]).UTC()
	}
	var c clock
	for range 3000 {
		var id ID
		for i := range id {
			id[i] = byte(r.Uint32())
		}
		agent := verdict.Agent{ID: text(), Role: text(), Level: r.IntN(3) - 1}
		d := Decision{
			when(), agent, text(), text(), text(), text(), text(), verdict.Verdict(r.IntN(5)), text(), text(), verdict.Severity(r.IntN(4)),
			text(), verdict.PolicyID{Name: text(), Version: text(), Hash: text()}, list(), list(), amounts(), list(), text(),
			text(), r.IntN(2) == 0,
		}
		type head struct {
			Kind string `json:"kind"`
			ID   ID     `json:"id,omitzero"`
		}
		requireJSON(t, struct {
			head
			Decision
		}{head{KindDecision, id}, d}, append(uncut.decision(nil, &id, &c, &d), '}'))

		o := Outcome{when(), id, Status(text()), r.Int64(), Digest{byte(r.IntN(2))}, list(), amounts()}
		requireJSON(t, struct {
			head
			Outcome
		}{head{Kind: KindOutcome}, o}, append(uncut.outcome(nil, nil, &c, &o), '}'))

		e := Event{text(), when(), agent, text(), text(), 7, false}
		requireJSON(t, struct {
			head
			Event
		}{head{e.Kind, id}, e}, append(uncut.event(nil, &id, &c, &e, []byte("7")), '}'))
	}
}

func TestEveryByteInEveryPlace(t *testing.T) {
	for n := 1; n <= 17; n++ {
		for at := range n {
			for c := range 256 {
				s := bytes.Repeat([]byte("x"), n)
				s[at] = byte(c)
				requireJSON(t, string(s), uncut.text(nil, string(s)))
			}
		}
	}
}

func TestOddValuesStayReadable(t *testing.T) {
	for _, year := range []int{-5, 12000} {
		d := Decision{Time: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), Verdict: 9, Severity: 9}
		e, err := new(walker).decode(append(uncut.decision(nil, &ID{}, new(clock), &d), '}'))
		require.NoError(t, err)
		require.Equal(t, verdict.Deny, e.Decision.Verdict)
	}
}

func FuzzText(f *testing.F) {
	f.Add("a \"word\"\xff\u2029")
	f.Fuzz(func(t *testing.T, s string) { requireJSON(t, s, uncut.text(nil, s)) })
}

func FuzzContent(f *testing.F) {
	f.Add((&Content{Args: []byte("{}"), Whole: []byte("1"), ArgsHash: Digest{1}}).appendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parseContent(data); err == nil {
			again, err := parseContent(c.appendTo(nil))
			require.NoError(t, err)
			require.Equal(t, c.appendTo(nil), again.appendTo(nil))
		}
	})
}
