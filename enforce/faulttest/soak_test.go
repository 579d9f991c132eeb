package faulttest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

var soak = flag.Int("soak", 15, "conversations for each caller in each of the soak's rounds")

// converse is one conversation of mixed work, under a name of its own.
func (d *desk) converse(random *rand.Rand) error {
	config := who("chat")
	config.ID = fmt.Sprintf("chat-%x", random.Uint64())
	ctx, chat, err := d.gate.Start(d.t.Context(), config)
	if err != nil {
		return err
	}
	do := func(tool string, c call) error { return faultIn(d.do(ctx, "chat", tool, c)) }
	err = errors.Join(
		do("get_order", call{Order: config.ID}), do("refund", call{Order: config.ID, Amount: 1, Fails: true}),
		do("search", call{Amount: 1}), do("read_customer", call{}), do("send_email", call{Text: contents["read_customer"]}))
	switch helper := who("helper"); random.IntN(4) {
	case 0:
		var token error
		helper.Token, token = chat.Handoff(ctx, enforce.Handoff{Agent: helper.Agent, Role: helper.Role})
		err = errors.Join(err, token)
		fallthrough
	case 1:
		helper.ID = "for-" + config.ID
		ctx, session, startErr := d.gate.Start(ctx, helper)
		if err = errors.Join(err, startErr); startErr == nil {
			err = errors.Join(err, d.do(ctx, "helper", "read_notes", call{}), session.Close())
		}
	case 2:
		wire := call{Order: config.ID, Amount: 1}
		held, ok := errors.AsType[*enforce.Refusal](d.do(ctx, "chat", "wire", wire))
		if !ok {
			return errors.New("a wire was not held")
		}
		_, approveErr := d.gate.Inbox().Approve(ctx, held.ID, nil)
		err = errors.Join(err, approveErr, d.do(ctx, "chat", "wire", wire))
	case 3:
		err = errors.Join(err, do("wipe", call{}), d.gate.Unfreeze(ctx, verdict.PerSession, config.ID, nil))
	}
	return errors.Join(err, chat.Close())
}

type level struct{ heap, goroutines, descriptors int }

func measure() level {
	runtime.GC()
	runtime.GC() // pools and cleanups take two
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	open, _ := os.ReadDir("/dev/fd") // Windows has none
	return level{int(m.HeapAlloc), runtime.NumGoroutine(), len(open)}
}

func TestMixedWorkLeavesNothingBehind(t *testing.T) {
	const callers, rounds = 4, 6
	d := deskIn(t, t.TempDir())
	require.NoError(t, d.work(nil)) // what a process sets up once
	before := measure()
	require.NoError(t, d.open())
	var levels []level
	for round := range uint64(rounds) {
		var busy sync.WaitGroup
		for caller := range uint64(callers) {
			busy.Go(func() {
				random := rand.New(rand.NewPCG(*seed, round*callers+caller))
				for range *soak {
					assert.NoError(t, d.converse(random))
				}
			})
		}
		busy.Wait()
		d.acts = nil
		levels = append(levels, measure())
	}
	require.NoError(t, d.gate.Close())
	after := measure()
	t.Logf("before %+v, by round %+v, after %+v", before, levels, after)

	// The slack is for the store's readers and for a checkpoint that is being written.
	warm, last := levels[2], levels[rounds-1]
	// A quarter of the conversations make a token, and verified ones are cached up to a bound.
	cached := min((rounds-3)*callers**soak/4*4<<10, 12<<20)
	assert.Less(t, last.heap, warm.heap+cached+1<<20)
	assert.LessOrEqual(t, last.goroutines, warm.goroutines+10)
	assert.LessOrEqual(t, last.descriptors, warm.descriptors+12)
	assert.LessOrEqual(t, after.goroutines, before.goroutines+1)
	assert.LessOrEqual(t, after.descriptors, before.descriptors)
	d.history()
}
