package main

import (
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/cel"

	"github.com/stilegate/stilegate/verdict"
)

// deskRules deny calls of an airline's and a shop's tools.
var deskRules = []struct{ tools, when string }{
	{"book_reservation", `args.payment_methods.filter(p, p.payment_id.startsWith("certificate_")).size() > 1`},
	{"book_reservation", `args.payment_methods.filter(p, p.payment_id.startsWith("credit_card_")).size() > 1`},
	{"book_reservation", `args.payment_methods.filter(p, p.payment_id.startsWith("gift_card_")).size() > 3`},
	{"book_reservation", `size(args.passengers) > 5 || args.payment_methods.exists(p, p.amount < 0)`},
	{"book_reservation update_reservation_flights", `!(args.cabin in ["basic_economy", "economy", "business"])`},
	{"book_reservation update_reservation_flights", `!args.flights.all(f, f.flight_number.matches("^[A-Z]{3}[0-9]{3}$"))`},
	{"update_reservation_flights update_reservation_baggages", `!args.payment_id.matches("^(gift|credit)_card_[0-9]+$")`},
	{"get_reservation_details cancel_reservation", `!args.reservation_id.matches("^[A-Z0-9]{6}$")`},
	{"search_direct_flight search_onestop_flight", `args.origin == args.destination || !args.date.matches(r"^\d{4}-\d\d-\d\d$")`},
	{"get_user_details", `!args.user_id.matches("^[a-z]+_[a-z]+_[0-9]+$")`},
	{"get_order_details cancel_pending_order modify_pending_order_address", `!args.order_id.matches("^#W[0-9]{7}$")`},
	{"cancel_pending_order", `!(args.reason in ["no longer needed", "ordered by mistake"])`},
	{"modify_pending_order_items exchange_delivered_order_items", `size(args.item_ids) != size(args.new_item_ids)`},
	{"modify_pending_order_items exchange_delivered_order_items", `args.new_item_ids.exists(id, id in args.item_ids)`},
	{"return_delivered_order_items", `!args.item_ids.all(id, size(id) == 10)`},
	{"return_delivered_order_items", `!["paypal_", "gift_card_", "credit_card_"].exists(kind, args.payment_method_id.startsWith(kind))`},
	{"calculate", `!args.expression.matches(r"^[-+*/().\d ]+$")`},
	{"think", `args.thought.matches(r"(?i)\b(password|secret|ignore (all|previous))\b")`},
	{"place_order", `double(args.price) * double(args.amount) > 100000.0`},
}

// generalRules apply to every tool.
var generalRules = []string{
	`has(args.url) && !args.url.startsWith("https://")`,
	`has(args.amount) && args.amount > 5000`,
}

func realistic(b *bench) {
	env, index := celEnv(), map[string][]cel.Program{}
	var conditions []string
	for _, r := range deskRules {
		tools := strings.Fields(r.tools)
		conditions = append(conditions, fmt.Sprintf(`tool in ["%s"] && (%s)`, strings.Join(tools, `", "`), r.when))
		for _, tool := range tools {
			index[tool] = append(index[tool], celProgram(env, r.when, optimized))
		}
	}
	var all, ruled []verdict.Action
	for _, c := range b.calls {
		if all = append(all, verdict.Action{Tool: c.Tool, Args: c.Args}); index[c.Tool] != nil {
			ruled = append(ruled, all[len(all)-1])
		}
	}
	index[""] = nil
	for _, when := range generalRules {
		conditions = append(conditions, when)
		for tool := range index {
			index[tool] = append(index[tool], celProgram(env, when, optimized))
		}
	}
	p := compile(denying(conditions))

	compare := func(what string, actions []verdict.Action) {
		if what = fmt.Sprintf(what, len(actions)); len(actions) == 0 {
			b.skip(what, "no such calls")
			return
		}
		ours, peer := stilegate(p, actions), celEngine(index, actions)
		agree(len(actions), ours, peer)
		times := b.race(ours.over(len(actions)), peer.over(len(actions)))
		b.faster(what, times[0], times[1], 5)
		b.atMost(what+", median call", medianCall(ours, len(actions)), 1000)
	}
	compare("Eval, realistic rules, all %d calls", all)
	compare("Eval, the %d calls of tools with own rules", ruled)
}

// medianCall times each call once in a pass over all, so the figure includes one
// reading of the clock.
func medianCall(e engine, n int) figure {
	times := make([]float64, n)
	for i := range times {
		began := time.Now()
		e.denies(i)
		times[i] = float64(time.Since(began))
	}
	return figure{e.name, median(times), nanoseconds}
}
