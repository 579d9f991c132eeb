package enforce

import (
	"encoding/json"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/verdict"
)

// limits are what a [Handoff] asked for, as against what its policy made of that.
type limits struct {
	Scope *verdict.Scope `json:"scope,omitempty"`
	Level int            `json:"level,omitempty"`
	Depth int            `json:"depth,omitempty"`
}

// circumstances are kept beside the few entries that cannot be judged again
// from their arguments, facts and remembered values alone.
type circumstances struct {
	Unjudged bool     `json:"unjudged,omitempty"` // it was refused whatever the rules said
	Vetoed   bool     `json:"vetoed,omitempty"`   // its adapter refused what the rules let through
	Hidden   string   `json:"tool,omitempty"`     // the tool's name, if the entry hides it
	Carried  []string `json:"carried,omitempty"`  // by the arguments before conditions changed them
	Unknown  []string `json:"unknown,omitempty"`  // live facts that could not be had
	Steps    uint64   `json:"steps,omitempty"`    // see [Call.stepsHash]
	Undone   *undone  `json:"undone,omitempty"`

	Forgot [][2]string `json:"forgot,omitempty"` // of an outcome: names and keys in session.seen
}

// A firstPass is what judging rested on before conditions changed the call.
type firstPass struct {
	carried []string
	seen    map[string]any
	steps   uint64
	undone  *undone
}

// An undone is the changed call that a gate which only observes did not make.
type undone struct {
	Args    json.RawMessage `json:"args"`
	Carried []string        `json:"carried,omitempty"`
}

func (c *Call) noteFirstPass() {
	c.first = &firstPass{carried: c.action.Carried, steps: c.stepsHash()}
	c.noteSeen()
}

func (c *Call) noteUndone() {
	c.first.undone = &undone{c.judged, c.action.Carried}
	c.noteSeen()
}

func (c *Call) noteSeen() {
	for _, a := range c.acts {
		c.first.seen = mergeSeen(c.first.seen, a.plan.SeenBy(a.Action))
	}
}

// stepsHash stands for the files and programs that the call resolved to, or is
// 0 if it names none.
func (c *Call) stepsHash() uint64 {
	if c.expanded == nil && c.acts != nil || c.expanded != nil && c.expanded.tool == verdict.HTTP {
		return 0
	}
	var h xxhash.Digest
	h.Reset()
	for _, a := range c.acts {
		if a.step == nil {
			continue
		}
		name := a.step.Path
		if a.Tool == verdict.Exec {
			name, _ = a.step.Argv[0].(string)
		}
		_, _ = h.WriteString(name) // a hash does not fail
		_, _ = h.WriteString("\x00")
	}
	return h.Sum64()
}

// keepCircumstances adds nothing for an ordinary call of a plain tool.
func (c *Call) keepCircumstances(content *audit.Content) (err error) {
	more := circumstances{Unjudged: c.hash == 0 || c.gate.config.Observe && c.observed == nil, Vetoed: c.vetoed}
	if c.publicTool() != c.tool {
		more.Hidden = c.tool
	}
	if c.first != nil {
		more.Carried, more.Steps, more.Undone = c.first.carried, c.first.steps, c.first.undone
	} else if !more.Unjudged {
		more.Steps = c.stepsHash()
	}
	for _, f := range c.gate.live {
		if _, unknown := c.action.Facts[f.Name].(verdict.Unknown); unknown {
			more.Unknown = append(more.Unknown, f.Name)
		}
	}
	if more.Unjudged || more.Vetoed || more.Hidden != "" || more.Steps != 0 || more.Carried != nil || more.Unknown != nil || more.Undone != nil {
		content.Data, err = json.Marshal(more)
	}
	return err
}

// forgottenJSON tells the values that a result dropped from those that it set to null.
func forgottenJSON(memories []session.Memory) json.RawMessage {
	var forgot [][2]string
	for _, m := range memories {
		if m.Forget {
			forgot = append(forgot, [2]string{m.Name, m.Key})
		}
	}
	if forgot == nil {
		return nil
	}
	raw, _ := json.Marshal(circumstances{Forgot: forgot}) // strings always have a JSON form
	return raw
}
