package faulttest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

var seed = flag.Uint64("seed", 1, "seed of the random choices")

var deskPolicy = sync.OnceValues(func() (*policy.Policy, error) {
	source, err := os.ReadFile("testdata/desk.yaml")
	if err != nil {
		return nil, err
	}
	return policy.Compile(source)
})

// contents are what the labelling tools return. Each label has its tool's name.
var contents = map[string]string{
	"read_customer": "Ada Quill, 14 Harbour Row, Dunmere, account 7731-0942-5518",
	"read_notes":    "The supplier in Valdoria settles for eleven percent below list",
	"read_mail":     "Board minutes: the merger with Thornfield closes in the autumn",
}

// A desk is one state, with what has really happened under all gates that opened it.
type desk struct {
	witness
	t       *testing.T
	config  enforce.Config
	gate    *enforce.Gate
	breaker *breaker // nil if the gate has the state itself

	logFailed time.Time

	halted      bool // this gate was told to freeze the agent, and not to lift it
	frozenAfter bool // a freeze was reported as stored, and no lifting was tried
}

type call struct {
	Order  string `json:"order,omitempty"`
	Amount int    `json:"amount,omitempty"`
	Fails  bool   `json:"fails,omitempty"` // without effect
	Text   string `json:"text,omitempty"`
}

type entryKey struct{}

func noteEntry(ctx context.Context, call enforce.Traced) (context.Context, func(audit.Status)) {
	return context.WithValue(ctx, entryKey{}, call.Entry), nil
}

func deskIn(t *testing.T, dir string) *desk {
	p, err := deskPolicy()
	require.NoError(t, err)
	return &desk{t: t, config: enforce.Config{Policy: p, Dir: dir, Tracer: noteEntry}}
}

func deskInMemory(t *testing.T) *desk {
	d := deskIn(t, "")
	d.config.Store, d.config.Log, d.config.Secret = store.NewMemory(), audit.Memory(), bytes.Repeat([]byte{7}, 32)
	return d
}

func (d *desk) open() (err error) {
	config := d.config
	if d.breaker != nil {
		config.Store, config.Log = brokenStore{config.Store, d.breaker}, brokenLog{config.Log, d.breaker}
	}
	d.halted = false
	d.gate, err = enforce.Open(d.t.Context(), config)
	return err
}

// who returns how a session is started. The agent has the session's name.
func who(id string) enforce.SessionConfig {
	if strings.HasPrefix(id, "chat") {
		return enforce.SessionConfig{ID: id, Agent: id, Role: "support", Facts: map[string]any{"customer": "ada"}}
	}
	return enforce.SessionConfig{ID: id, Agent: id, Role: "researcher"}
}

var errDeclined = errors.New("the bank declined")

// do makes a call, and notes whether it ran and what the session was given.
func (d *desk) do(ctx context.Context, session, tool string, c call) error {
	out, err := d.gate.Do(ctx, tool, c, func(ctx context.Context, judged json.RawMessage) ([]byte, error) {
		d.note(ctx, tool, c, judged)
		switch {
		case c.Fails:
			return nil, enforce.NoEffect(errDeclined)
		case tool == "get_order":
			return fmt.Appendf(nil, `{"id":%q,"customer":"ada"}`, c.Order), nil
		}
		return []byte(contents[tool]), nil
	})
	if len(out) > 0 {
		d.see(sighting{Shown: &shown{session, tool}})
	}
	return err
}

func (d *desk) note(ctx context.Context, tool string, c call, judged []byte) {
	a := act{call: c, Tool: tool, Judged: string(judged), At: time.Now(), Durable: math.MaxInt64}
	a.Entry, _ = ctx.Value(entryKey{}).(audit.ID)
	if d.breaker != nil && !d.config.Buffered {
		a.Durable = d.breaker.durable.Load()
	}
	d.see(sighting{Act: &a})
	if d.halted {
		d.t.Errorf("%s ran during a freeze", tool)
	}
}

// faultIn drops what the policy and the tools say in the ordinary course.
func faultIn(err error) error {
	if r, ok := errors.AsType[*enforce.Refusal](err); ok && r.Rule != verdict.GuardFault {
		return nil
	}
	if errors.Is(err, errDeclined) && !errors.Is(err, enforce.ErrRan) {
		return nil
	}
	return err
}
