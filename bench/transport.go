package main

import (
	"context"
	"encoding/json"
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
	gated, bare := gate.Transport(nil), server.Client().Transport
	get := func(ctx context.Context, via http.RoundTripper, i int) {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, urls[i%variety], nil))
		request.Header.Set("Accept", "application/json")
		response := must(via.RoundTrip(request)) //nolint:bodyclose // it cannot see through must
		expect("the answer", string(must(io.ReadAll(response.Body))), string(result))
		check(response.Body.Close())
	}
	// A small difference of two large times needs many short turns.
	b.turn, b.rounds = b.turn/5, b.rounds*10
	times := b.race(
		each("gated", func(i int) { get(ctx, gated, i) }),
		each("a bare request", func(i int) { get(ctx, bare, i) }),
		each("a Do", func(i int) { must(gate.Do(ctx, "fetch", args[i%variety], tool)) }),
		each("wrapped", func(i int) {
			must(gate.Do(ctx, "fetch", args[i%variety], func(ctx context.Context, _ json.RawMessage) ([]byte, error) {
				get(ctx, bare, i)
				return result, nil
			}))
		}),
	)
	added := func(name string, f figure) figure { return figure{name, f.value - times[1].value, nanoseconds} }
	b.beside("A loopback request through the transport", times[0], times[1])
	b.within("What the transport adds", added("", times[0]), times[2], 2)
	b.beside("The same, beside a Do in its place", added("", times[0]), added("what Do adds to a request", times[3]))
}
