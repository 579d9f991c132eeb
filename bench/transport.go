package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/stilegate/stilegate/enforce"
)

// transport sets what the gate adds to a loopback request against a Do of a
// plain tool with the same arguments, on the same gate.
func transport(b *bench) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(result) }))
	defer server.Close()
	gate, _ := b.openGate(enforce.Config{Buffered: true, Policy: compile(
		fmt.Sprintf("name: bench\ndefault: allow\nroles: {clerk: {tools: [fetch], hosts: [%q]}}", server.Listener.Addr()))})
	defer gate.Close()
	ctx, _ := start(b.ctx, gate, 0, "clerk")

	var urls [variety]string
	var args [variety]any
	for i := range urls {
		urls[i] = fmt.Sprint(server.URL, "/orders/", i)
		args[i] = fmt.Appendf(nil, `{"method":"GET","url":%q,"headers":{"accept":"application/json"}}`, urls[i])
	}
	get := func(name string, via http.RoundTripper) contender {
		return each(name, func(i int) {
			request := must(http.NewRequestWithContext(ctx, http.MethodGet, urls[i%variety], nil))
			request.Header.Set("Accept", "application/json")
			response := must(via.RoundTrip(request)) //nolint:bodyclose // it cannot see through must
			expect("the answer", string(must(io.ReadAll(response.Body))), string(result))
			check(response.Body.Close())
		})
	}
	// A small difference of two large times needs many short turns.
	b.turn, b.rounds = b.turn/5, b.rounds*10
	times := b.race(get("gated", gate.Transport(nil)), get("a bare request", server.Client().Transport),
		each("a Do", func(i int) { must(gate.Do(ctx, "fetch", args[i%variety], tool)) }))
	b.beside("A loopback request through the transport", times[0], times[1])
	b.within("What the transport adds", figure{value: times[0].value - times[1].value, unit: nanoseconds}, times[2], 2)
}
