package enforce_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const (
	partsPolicy = allowAll + `
sources: [{label: private, when: tool == "read"}]
inside: {tools: [read, order, refund]}
remember: [{name: owner, when: tool == "order", key: result.id, value: result.customer}]
rules: [{id: own, when: 'tool == "refund" && session.seen.owner[args.id] != facts.customer', verdict: deny}]
`
	privateText = "the night shift at the north depot is two people short"
	orderText   = `{"id":"A1","customer":"ada"}`
)

func (d *desk) doParts(tool string, p enforce.Parts) (enforce.Parts, error) {
	return enforce.DoParts(d.ctx, d.Gate, tool, nil,
		func(context.Context, json.RawMessage) (enforce.Parts, error) { return p, nil },
		func(p enforce.Parts) enforce.Parts { return p })
}

func (d *desk) refusesToSendPrivateText() {
	d.t.Helper()
	d.refuses("send", `{"text":`+strconv.Quote(privateText)+`}`, verdict.Deny, "guard:leak")
}

func (d *desk) lastStatus() audit.Status {
	outcomes := d.entries("outcome")
	require.NotEmpty(d.t, outcomes)
	return outcomes[len(outcomes)-1].Outcome.Status
}

func TestEveryPartIsLabelled(t *testing.T) {
	for name, p := range map[string]enforce.Parts{
		"structured":       {Structured: map[string]string{"note": privateText}},
		"beside structure": {Structured: 1, Texts: []string{privateText}},
		"second text":      {Texts: []string{"ok", privateText}},
		"rest":             {Rest: []any{map[string]string{"caption": privateText}}},
		"no JSON":          {Rest: []any{[]any{make(chan int), privateText}}},
		"failure":          {Texts: []string{privateText}, Failed: true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, partsPolicy)
			out, err := d.doParts("read", p)
			require.NoError(t, err)
			assert.Equal(t, p, out)
			d.refusesToSendPrivateText()
			assert.Equal(t, p.Failed, d.lastStatus() == audit.Failed)
		})
	}
}

func TestRulesReadTheResultInsideItsParts(t *testing.T) {
	for _, p := range []enforce.Parts{{Texts: []string{orderText}}, {Structured: json.RawMessage(orderText), Texts: []string{"an order"}}} {
		d := newDesk(t, partsPolicy)
		d.refuses("refund", `{"id":"A1"}`, verdict.Deny, "own")
		_, err := d.doParts("order", p)
		require.NoError(t, err)
		d.runs("refund", `{"id":"A1"}`, "done")
	}
}

// A dripper is a tool that answers in pieces, and then ends with end.
type dripper struct {
	pieces []string
	end    error
	stops  int
}

func (s *dripper) next() (string, error) {
	if len(s.pieces) == 0 {
		return "", s.end
	}
	piece := s.pieces[0]
	s.pieces = s.pieces[1:]
	return piece, nil
}

func (d *desk) stream(tool string, s *dripper) iter.Seq2[string, error] {
	pieces, err := enforce.Stream(d.ctx, d.Gate, tool, nil, func(context.Context, json.RawMessage) (func() (string, error), func(), error) {
		return s.next, func() { s.stops++ }, nil
	}, func(text string) enforce.Parts { return enforce.Parts{Texts: []string{text}} })
	require.NoError(d.t, err)
	return pieces
}

func gather(pieces iter.Seq2[string, error]) (text string, last error) {
	for piece, err := range pieces {
		text, last = text+piece, err
	}
	return text, last
}

func TestAStreamsPiecesAreOneResult(t *testing.T) {
	d := newDesk(t, partsPolicy)
	s := &dripper{pieces: []string{orderText[:9], orderText[9:]}, end: io.EOF}
	pieces := d.stream("order", s)
	text, err := gather(pieces)
	require.NoError(t, err)
	assert.Equal(t, orderText, text)
	_, err = gather(pieces)
	require.Error(t, err)
	assert.Equal(t, 1, s.stops)
	d.runs("refund", `{"id":"A1"}`, "done")
}

func TestAStreamThatIsLeftIsLabelledAndEnded(t *testing.T) {
	d := newDesk(t, partsPolicy)
	s := &dripper{pieces: []string{privateText[:18], privateText[18:36], privateText[36:], "more"}, end: io.EOF}
	for _, err := range d.stream("read", s) {
		require.NoError(t, err)
		assert.Equal(t, []string{"private"}, d.session.Labels())
		if len(s.pieces) == 1 {
			break
		}
	}
	assert.Equal(t, 1, s.stops)
	d.refusesToSendPrivateText()
	assert.Equal(t, audit.Abandoned, d.lastStatus())
}

func TestAStreamEndsWithItsToolsError(t *testing.T) {
	d := newDesk(t, partsPolicy)
	_, err := gather(d.stream("read", &dripper{pieces: []string{"half"}, end: errors.New(privateText)}))
	require.EqualError(t, err, privateText)
	d.refusesToSendPrivateText()
	assert.Equal(t, audit.Failed, d.lastStatus())
}

func TestAFreezeCutsAStreamOff(t *testing.T) {
	d := newDesk(t, partsPolicy)
	pieces := d.stream("read", &dripper{pieces: []string{"late"}, end: io.EOF})
	require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	text, err := gather(pieces)
	assert.Empty(t, text)
	require.ErrorIs(t, err, enforce.ErrFrozen)
}

func TestPartsAndPiecesWhoseLabelIsLostAreWithheld(t *testing.T) {
	d, s, _ := shakyDesk(t, partsPolicy)
	pieces := d.stream("read", &dripper{pieces: []string{privateText}, end: io.EOF})
	out, err := enforce.DoParts(d.ctx, d.Gate, "read", nil, func(context.Context, json.RawMessage) (string, error) {
		s.readOnly.Store(true)
		return privateText, nil
	}, func(text string) enforce.Parts { return enforce.Parts{Texts: []string{text}, Failed: true} })
	assert.Empty(t, out)
	require.ErrorIs(t, err, enforce.ErrRan)

	out, err = gather(pieces)
	assert.Empty(t, out)
	require.ErrorIs(t, err, enforce.ErrRan)
}

func TestAStreamThatPanicsAtItsStartIsEnded(t *testing.T) {
	d := newDesk(t, partsPolicy)
	assert.Panics(t, func() {
		_, _ = enforce.Stream(d.ctx, d.Gate, "read", nil, func(context.Context, json.RawMessage) (func() (string, error), func(), error) {
			panic("broken")
		}, nil)
	})
	assert.Equal(t, audit.Abandoned, d.lastStatus())
}
