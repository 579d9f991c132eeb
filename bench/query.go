package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/logging"
	"github.com/open-policy-agent/opa/v1/plugins"
	opaserver "github.com/open-policy-agent/opa/v1/server"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/verdict"
)

// querying sets AuthZEN evaluations against OPA's server on the same rules, over
// loopback. The gate checks credentials and counts requests, as `stilegate serve`
// does. OPA does neither, and logs nothing. The clients share the servers' cores.
func querying(b *bench) {
	w := newWorkload(100)
	ours, peer := b.queryAPI(w), b.opaServer(w)
	defer ours.close()
	defer peer.close()
	agree(b.size(variety), w.byHand(), ours.engine(), peer.engine())
	bare := b.bareServer(ours.requests)
	defer bare.close()
	times := b.raceOnDisk(ours.load(), peer.load(), bare.load())
	b.faster(fmt.Sprintf("Query API, %d connections", connections), times[0], times[1], 2)
	b.beside("The same, against a handler that does nothing", times[0], times[2])
}

const connections = 16

// A service is a server with a request ready for each of a workload's calls.
type service struct {
	name     string
	requests [][]byte
	denial   []byte
	conns    []*bufio.ReadWriter
	close    func()
}

func connect(ctx context.Context, name, address, denial string, stop func()) *service {
	s := &service{name: name, denial: []byte(denial)}
	var open []net.Conn
	for range connections {
		conn := must(new(net.Dialer).DialContext(ctx, "tcp", address))
		open, s.conns = append(open, conn), append(s.conns, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)))
	}
	s.close = func() {
		for _, conn := range open {
			conn.Close()
		}
		stop()
	}
	return s
}

func (s *service) add(path, header string, body any) {
	text := must(json.Marshal(body))
	s.requests = append(s.requests, fmt.Appendf(nil,
		"POST %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, header, len(text), text))
}

func (s *service) denies(worker, call int) bool {
	conn := s.conns[worker]
	must(conn.Write(s.requests[call%len(s.requests)]))
	check(conn.Flush())
	resp := must(http.ReadResponse(conn.Reader, nil)) //nolint:bodyclose // it is read to its end
	expect(s.name+"'s status", resp.StatusCode, http.StatusOK)
	return bytes.Contains(must(io.ReadAll(resp.Body)), s.denial)
}

func (s *service) engine() engine { return engine{s.name, func(i int) bool { return s.denies(0, i) }} }

func (s *service) load() contender {
	return contender{s.name, func(n int) time.Duration {
		return inParallel(connections, n, func(worker, i int) { s.denies(worker, i) })
	}}
}

type object = map[string]any

func (b *bench) queryAPI(w *workload) *service {
	telemetry := must(server.NewTelemetry(b.ctx, ""))
	gate, _ := b.openGate(enforce.Config{Policy: compile(w.source("")), Tracer: telemetry.Tracer})
	api := must(server.Listen(b.ctx, gate, server.Config{Address: "127.0.0.1:0", Telemetry: telemetry, Rate: 1e7}))
	go func() { check(api.Serve(b.ctx)) }()
	s := connect(b.ctx, "Stilegate", strings.TrimPrefix(api.URL(), "http://"), `"decision":false`, func() { check(api.Close()); check(gate.Close()) })
	secrets := map[string]string{}
	for i := range roles {
		secrets[roleName(i)] = must(server.Issue(b.ctx, gate, server.Credential{Agent: verdict.Agent{ID: roleName(i), Role: roleName(i)}}))
	}
	for _, a := range w.actions {
		s.add("/access/v1/evaluation", "Authorization: Bearer "+secrets[a.Agent.Role]+"\r\n", object{
			"subject": object{"type": "agent", "id": a.Agent.Role}, "action": object{"name": "call", "properties": a.Args},
			"resource": object{"type": "tool", "id": a.Tool},
		})
	}
	return s
}

func (b *bench) opaServer(w *workload) *service {
	data := inmem.New()
	check(storage.Txn(b.ctx, data, storage.WriteParams, func(tx storage.Transaction) error {
		return data.UpsertPolicy(b.ctx, tx, "bench.rego", []byte(w.rego()))
	}))
	manager := must(plugins.New(nil, "bench", data, plugins.Logger(logging.NewNoOpLogger())))
	check(manager.Start(b.ctx))
	opa := must(opaserver.New().WithStore(data).WithManager(manager).Init(b.ctx))
	front := httptest.NewServer(opa.Handler)
	s := connect(b.ctx, "OPA", front.Listener.Addr().String(), `"result":true`, func() { front.Close(); manager.Stop(b.ctx) })
	for _, a := range w.actions {
		s.add("/v1/data/bench/deny", "", object{"input": object{"tool": a.Tool, "role": a.Agent.Role, "args": a.Args}})
	}
	return s
}

// bareServer is the floor: what net/http, the kernel and the clients cost.
func (b *bench) bareServer(requests [][]byte) *service {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		w.Header().Set("Content-Type", "application/json")
		must(io.WriteString(w, `{"decision":true}`))
	}))
	s := connect(b.ctx, "net/http", front.Listener.Addr().String(), "false", front.Close)
	s.requests = requests
	return s
}
