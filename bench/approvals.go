package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/enforce"
)

// approvals has people work through a second gate on the same state, as the
// command line does.
func approvals(b *bench) {
	gate, dir := b.openGate(enforce.Config{Policy: compile("name: bench\ndefault: allow\ntools: {pay: {irreversible: true}}")})
	defer gate.Close()
	people := must(enforce.Attach(b.ctx, enforce.Config{Dir: dir}))
	defer people.Close()
	inbox := people.Inbox()

	payment := func(n int) string { return fmt.Sprintf(`{"invoice":%d}`, n) }
	hold := func(ctx context.Context, n int) (id string) {
		_, err := gate.Do(ctx, "pay", payment(n), tool)
		refusal, ok := errors.AsType[*enforce.Refusal](err)
		expect(fmt.Sprintf("whether the call is held (%v)", err), ok && refusal.ID != "", true)
		return refusal.ID
	}
	const page = 50
	many := b.size(10_000) / 10 * 10
	inParallel(64, many/10, func(_, i int) {
		ctx, session := start(b.ctx, gate, i, "")
		defer session.Close()
		for n := range 10 {
			hold(ctx, n)
		}
	})
	times := b.race(
		each("page", func(int) { expect("a page's length", len(must(inbox.List(b.ctx, "", page))), page) }),
		each("all", func(int) { expect("the held calls", len(must(inbox.List(b.ctx, "", 0))), many) }),
	)
	// "Quick" is taken to be the tenth of a second that feels immediate.
	b.atMost(fmt.Sprintf("Inbox, a page of %d held calls", many), times[0], 100e6)
	b.atMost(fmt.Sprintf("Inbox, all %d held calls", many), times[1], 1e9)

	ctx, _ := start(b.ctx, gate, many, "")
	var slowest time.Duration
	for n := range 3 * b.rounds {
		id := hold(ctx, n)
		approved := make(chan time.Time, 1)
		time.AfterFunc(time.Duration(20+7*n)*time.Millisecond, func() { // at varied points of any polling
			approved <- time.Now()
			must(inbox.Approve(b.ctx, id, nil))
		})
		must(gate.Do(enforce.WaitForApproval(ctx), "pay", payment(n), func(context.Context, json.RawMessage) ([]byte, error) {
			slowest = max(slowest, time.Since(<-approved))
			return result, nil
		}))
	}
	b.atMost(fmt.Sprintf("From approval to start, slowest of %d", 3*b.rounds), figure{value: float64(slowest), unit: nanoseconds}, 100e6)
}
