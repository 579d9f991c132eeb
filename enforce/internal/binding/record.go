package binding

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A Record is a decision that an enforcer has, as the store keeps it.
type Record struct {
	evidence.Acknowledgement
	Digest audit.Digest `json:"digest"` // of the judged arguments

	// What another process needs to end the call.
	Called  string          `json:"called"` // the tool, whose name the log may hide
	Agent   verdict.Agent   `json:"agent"`
	Lineage []budget.Owner  `json:"lineage"`
	Named   bool            `json:"named,omitempty"`
	Homes   []session.Key   `json:"homes,omitempty"` // the named sessions that get its labels
	Args    []byte          `json:"args,omitempty"`  // until a report has come
	Facts   json.RawMessage `json:"facts,omitempty"`
}

// Report returns what it amounts to if the enforcer says, at the time now, that
// it applied a verdict. sameArgs is whether it ran what was judged.
func (r *Record) Report(applied verdict.Verdict, sameArgs bool, now time.Time) *evidence.Acknowledgement {
	a := r.Acknowledgement
	a.Applied, a.Late, a.Problem = &applied, r.Late || r.Applied == nil && now.After(r.Due), ""
	switch {
	case r.Verdict.Stricter(applied):
		a.Problem = fmt.Sprintf("the verdict was %s, and it applied %s", r.Verdict, applied)
	case applied.Runs() && !sameArgs:
		a.Problem = "it ran the call with other arguments than those judged"
	case a.Late:
		a.Problem = evidence.TooLate
	}
	return &a
}

// Event returns the log's entry for what an agent said or failed to say of the decision.
func (r *Record) Event(kind string, agent verdict.Agent, body *evidence.Acknowledgement) *audit.Event {
	return &audit.Event{Kind: kind, Agent: agent, Session: r.Lineage[0].Session, Task: r.Lineage[0].Task, Body: body}
}

// Alert returns the alert that a report deserves, or nil.
func (r *Record) Alert(a *evidence.Acknowledgement) *alert.Alert {
	if a.Problem == "" || a.Problem == evidence.TooLate && r.Problem == evidence.NoReport {
		return nil
	}
	raised := &alert.Alert{
		Kind: "not-obeyed", Severity: verdict.Critical, Agent: r.Agent, Session: r.Lineage[0].Session, Resource: r.Tool, Rule: r.Rule,
		Text: fmt.Sprintf("Enforcer %q, decision %s: %s.", r.Enforcer, r.Decision, a.Problem),
	}
	if a.Problem == evidence.NoReport || a.Problem == evidence.TooLate {
		raised.Kind, raised.Severity = "not-acknowledged", verdict.High
	}
	return raised
}

const (
	recordKeys = "ack/1/bound/"
	dueKeys    = "ack/1/due/" // the time and the enforcer, until a report or the alert
)

func load(from store.Reader, id audit.ID) (r *Record, err error) {
	value, err := from.Get(recordKeys + id.String())
	if value == nil || err != nil {
		return nil, err
	}
	err = json.Unmarshal(value, &r)
	return r, err
}

func (r *Record) save(tx store.Tx, keep time.Duration) error {
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return tx.Put(recordKeys+r.Decision.String(), value, keep)
}

func putDue(tx store.Tx, id audit.ID, due time.Time, enforcer string) error {
	return tx.Put(dueKeys+id.String(), []byte(due.Format(time.RFC3339Nano)+" "+enforcer), 0)
}

func readDue(record []byte) (due time.Time, enforcer string, err error) {
	at, name, _ := bytes.Cut(record, []byte(" "))
	err = due.UnmarshalText(at)
	return due, string(name), err
}
