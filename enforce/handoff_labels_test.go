package enforce_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// restarted returns a worker as a gate of its own resumes it.
func (d *desk) restarted() *desk {
	return d.at(d.t.Context(), open(d.t, d.config), enforce.SessionConfig{ID: d.session.ID(), Agent: "worker-1", Role: "worker"})
}

// Nothing closes here, so another gate on the state sees what it would after a crash.
func TestLabelsAreStoredWithEverySenderBeforeTheResultIsShown(t *testing.T) {
	for name, below := range map[string]func(*desk) *desk{
		"child":                func(d *desk) *desk { return d.sub("", "worker") },
		"grandchild":           func(d *desk) *desk { return d.sub("", "worker").sub("", "worker") },
		"named grandchild":     func(d *desk) *desk { return d.sub("a", "worker").sub("b", "worker") },
		"restarted":            func(d *desk) *desk { return d.sub("a", "worker").restarted() },
		"restarted grandchild": func(d *desk) *desk { return d.sub("", "worker").sub("b", "worker").restarted() },
		"token on its context": func(d *desk) *desk {
			return d.at(d.ctx, d.Gate, enforce.SessionConfig{Agent: "worker-1", Token: d.handoff(enforce.Handoff{})})
		},
		"after its senders closed": func(d *desk) *desk {
			middle := d.sub("a", "worker")
			reader := middle.sub("", "worker")
			require.NoError(d.t, middle.session.Close())
			require.NoError(d.t, d.session.Close())
			return reader
		},
	} {
		t.Run(name, func(t *testing.T) {
			clerk := newDesk(t, teamPolicy)
			elsewhere, reader := openDesk(t, clerk.config), below(clerk)
			elsewhere.runs("post", leak, "")
			reader.runs("payroll", `{}`, payslip)
			elsewhere.refuses("post", leak, verdict.Deny, "guard:leak")
			openDesk(t, clerk.config).refuses("post", leak, verdict.Deny, "guard:leak")
		})
	}
}

func TestWhatASubAgentIsShownOrReceivesIsStoredWithItsSender(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	require.NoError(t, clerk.sub("", "worker").session.Label(clerk.ctx, "pay-data", payslip))
	openDesk(t, clerk.config).refuses("post", leak, verdict.Deny, "guard:leak")

	clerk = newDesk(t, teamPolicy)
	reader := clerk.sub("", "worker")
	call, err := clerk.Begin(reader.ctx, "payroll", nil)
	require.NoError(t, err)
	require.NoError(t, reader.session.Close())
	require.NoError(t, clerk.session.Close())
	require.NoError(t, errorOf(call.End(payslip, nil)))
	openDesk(t, clerk.config).refuses("post", leak, verdict.Deny, "guard:leak")
}

func TestAResultIsWithheldIfItsLabelCannotBeStoredWithTheSender(t *testing.T) {
	clerk, s, _ := shakyDesk(t, teamPolicy)
	out, err := clerk.Do(clerk.sub("", "worker").ctx, "payroll", nil, func(context.Context, json.RawMessage) ([]byte, error) {
		s.readOnly.Store(true)
		return []byte(payslip), nil
	})
	require.ErrorIs(t, err, enforce.ErrRan)
	assert.Nil(t, out)
}

func TestALabelIsReleasedFromOneSessionAtATime(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	reader := clerk.sub("", "worker")
	reader.runs("payroll", `{}`, payslip)
	require.NoError(t, reader.session.Release(reader.ctx, "pay-data", "its answer is a total"))
	clerk.refuses("post", leak, verdict.Deny, "guard:leak")
	require.NoError(t, clerk.session.Release(clerk.ctx, "pay-data", "it was told only a total"))
	require.NoError(t, reader.session.Close())
	clerk.runs("post", `{}`, "")
}

func TestAnEarlierSenderGetsNoLabelOfLaterWork(t *testing.T) {
	first := newDesk(t, teamPolicy)
	second := first.in(enforce.SessionConfig{ID: "chat-2"})
	worker := first.sub("w", "worker")
	require.NoError(t, worker.session.Close())
	second.sub("w", "worker").runs("payroll", `{}`, payslip)
	second.refuses("post", leak, verdict.Deny, "guard:leak")
	first.runs("post", `{}`, "")
}

func TestALabelFromAReportAtAnotherGateReachesTheSender(t *testing.T) {
	for _, id := range []string{"", "w"} {
		clerk := newDesk(t, controlled)
		b := clerk.sub(id, "worker").bind("film", "", 0)
		openDesk(t, clerk.config).acknowledge(b, enforce.Ack{Applied: verdict.Allow, Result: []byte("people")})
		assert.Equal(t, []string{"faces"}, openDesk(t, clerk.config).session.Labels())
	}
}
