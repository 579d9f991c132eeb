package openshell

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/verdict"
)

var (
	anyOfOpenShell = admission{"middleware", []string{"gateway", "supervisor"}}
	supervisors    = admission{"middleware", []string{"supervisor"}}
)

func (h *Hooks) middleware() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: "openshell.middleware.v1.SupervisorMiddleware",
		Methods: []grpc.MethodDesc{
			unary(h, "Describe", anyOfOpenShell, func(context.Context, *caller, *nothing) *middlewareManifest {
				return &middlewareManifest{
					Name: "stilegate", Audience: h.audience("middleware"), Handshake: handshake("supervisor-middleware"),
					Bindings: []*middlewareBinding{{httpOperation, beforeCredentials, maxPayload}, {socketOperation, beforeCredentials, maxPayload}},
				}
			}),
			unary(h, "ValidateConfig", anyOfOpenShell, func(_ context.Context, _ *caller, q *configQuestion) *configAnswer {
				if _, err := h.roleIn(q.Config); err != nil {
					return &configAnswer{Reason: clip(err.Error())}
				}
				return &configAnswer{Valid: true}
			}),
			unary(h, "EvaluateHttpRequest", supervisors, h.judge),
		},
		Streams: []grpc.StreamDesc{{StreamName: "EvaluateWebSocketSession", Handler: h.socket, ClientStreams: true, ServerStreams: true}},
	}
}

func (h *Hooks) roleIn(config *structpb.Struct) (string, error) {
	role := h.config.Roles[0]
	for key, value := range config.GetFields() {
		text, isText := value.AsInterface().(string)
		if role = text; key != "role" || !isText || !slices.Contains(h.config.Roles, role) {
			return "", misfitf("the configuration may have only the key role, with one of %q", h.config.Roles)
		}
	}
	return role, nil
}

// open leases the session of the sandbox that the token names, and returns the request as net/http has one.
func (h *Hooks) open(ctx context.Context, c *caller, in *httpRequest) (*pool.Lease, *http.Request, error) {
	t := in.Target
	switch {
	case in.Origin == nil || in.Origin.Sandbox != c.Sandbox:
		return nil, nil, misfitf("the token is that of another sandbox")
	case in.Phase != beforeCredentials || t == nil || !strings.HasPrefix(t.Path, "/") || strings.ContainsAny(t.Path, "?#") || strings.Contains(t.Query, "#"):
		return nil, nil, misfitf("the request has another phase than pre_credentials, or no well-formed target")
	}
	role, err := h.roleIn(in.Config)
	if err != nil {
		return nil, nil, err
	}
	// Part by part, so that none can spill into another.
	u, err := url.ParseRequestURI(t.Path)
	if err != nil {
		return nil, nil, misfitf("the request's path is not valid")
	}
	u.Scheme, u.RawQuery, u.Host = t.Scheme, t.Query, net.JoinHostPort(strings.Trim(t.Host, "[]"), strconv.Itoa(int(t.Port)))
	if t.Port == map[string]uint32{"http": 80, "ws": 80, "https": 443, "wss": 443}[t.Scheme] {
		u.Host = u.Host[:strings.LastIndexByte(u.Host, ':')] // as a client, and so a rule, spells the URL
	}
	req := &http.Request{Method: t.Method, URL: u, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(in.Body)), ContentLength: int64(len(in.Body))}
	for _, line := range in.Headers {
		req.Header.Add(line.Name, line.Value)
	}
	session, err := h.sessions.Get(ctx, pool.Key{Session: c.Sandbox, Agent: verdict.Agent{ID: c.Sandbox, Role: role}}, nil)
	if err != nil {
		return nil, nil, err
	}
	return session, req.WithContext(session), nil
}

func (h *Hooks) judge(ctx context.Context, c *caller, in *httpRequest) *httpResult {
	result := &httpResult{Decision: allow}
	session, req, err := h.open(ctx, c, in)
	if err == nil {
		defer session.Release()
		err = h.gate.Relay(req, func(out *http.Request) error { return result.adopt(req, in.Body, out) })
	}
	if err != nil {
		result = &httpResult{Decision: deny}
		result.Reason, result.Code = explain(ctx, err)
	}
	return result
}

const (
	writablePrefix   = "x-openshell-middleware-"
	maxChanges       = 64
	maxChangedHeader = 32 << 10
)

// adopt turns the request that was judged into changes to the one that was given.
func (r *httpResult) adopt(given *http.Request, body []byte, out *http.Request) (err error) {
	if out.URL.Path != given.URL.Path {
		return errors.New("the path has dot segments, which OpenShell would send as they are")
	}
	var judged []byte
	if out.Body != nil {
		if judged, err = io.ReadAll(out.Body); err != nil {
			return err
		}
	}
	if r.HasBody = !bytes.Equal(judged, body); r.HasBody {
		r.Body = judged
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(given.Header)) {
		if out.Header[name] == nil {
			r.Changes, size = append(r.Changes, &headerChange{Remove: &header{Name: strings.ToLower(name)}}), size+len(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(out.Header)) {
		if slices.Equal(out.Header[name], given.Header[name]) {
			continue
		}
		lower, how := strings.ToLower(name), int32(overwriteHeader)
		if !strings.HasPrefix(lower, writablePrefix) {
			return errors.New("a rule writes a header, and OpenShell writes only those that start with " + writablePrefix)
		}
		for _, value := range out.Header[name] {
			r.Changes, size = append(r.Changes, &headerChange{Write: &header{lower, value, how}}), size+len(name)+len(value)
			how = appendHeader
		}
	}
	if len(r.Body) > maxPayload || len(r.Changes) > maxChanges || size > maxChangedHeader {
		return errors.New("a rule changes more of the request than OpenShell takes")
	}
	return nil
}
