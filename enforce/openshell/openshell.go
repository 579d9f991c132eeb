// Package openshell answers the two hooks of NVIDIA OpenShell. As supervisor
// middleware it judges each HTTP request and WebSocket message of a sandbox as a
// call of the tool http. As a gateway interceptor it holds each change to a
// sandbox's policy until people approve it.
//
// It is tested against OpenShell's published contract, and no real gateway.
package openshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/jwks"
	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/verdict"
)

// Config says which gateway to trust. Gateway and Keys are required.
type Config struct {
	// Gateway is the gateway's id.
	Gateway string
	// Keys is a file with the gateway's public key, as PEM or a JSON Web Key
	// Set, or the URL of such a set.
	Keys string
	// Name is that under which the gateway lists both hooks, by default
	// "stilegate". Their tokens' audiences follow from it.
	Name string
	// Roles are those that a sandbox's configuration may choose. The first is the default.
	Roles []string
	// ControlRole is the role in which changes to a sandbox's policy are judged.
	ControlRole string
}

// Hooks is both hooks, as gRPC. Serve it over HTTP/2 with no read timeout.
type Hooks struct {
	http.Handler

	gate     *enforce.Gate
	config   Config
	sessions *pool.Pool
	keys     *jwks.Verifier
	stop     context.CancelFunc
	closed   <-chan struct{}
}

// maxPayload is the most that OpenShell shows of a body or a message.
const maxPayload = 4 << 20

// Open loads the gateway's keys, and returns the hooks.
func Open(ctx context.Context, gate *enforce.Gate, config Config) (*Hooks, error) {
	if config.Gateway == "" || config.Keys == "" {
		return nil, errors.New("the OpenShell hooks need the gateway's id and its public key")
	}
	config.Name = cmp.Or(config.Name, "stilegate")
	if len(config.Roles) == 0 {
		config.Roles = []string{""}
	}
	if known := gate.Policy().Roles(); len(known) > 0 {
		for _, role := range append([]string{cmp.Or(config.ControlRole, config.Roles[0])}, config.Roles...) {
			if !slices.Contains(known, role) {
				return nil, fmt.Errorf("the OpenShell hooks need roles of the policy (%s), and not %q", strings.Join(known, ", "), role)
			}
		}
	}
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	keys, err := jwks.Open(alive, jwks.Config{Keys: config.Keys, Algorithm: "EdDSA", Issuer: "openshell-gateway:" + config.Gateway})
	if err != nil {
		stop()
		return nil, fmt.Errorf("for OpenShell: %w", err)
	}
	h := &Hooks{gate: gate, config: config, keys: keys, stop: stop, closed: alive.Done(), sessions: pool.New(gate, pool.DefaultSize)}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxPayload + 1<<20))
	server.RegisterService(h.middleware(), nil)
	server.RegisterService(h.interceptor(), nil)
	h.Handler = server
	return h, nil
}

// Close ends WebSocket streams and sessions. OpenShell then denies what it would ask.
func (h *Hooks) Close() error {
	h.stop()
	return h.sessions.Close()
}

// A caller is what a token says of its bearer.
type caller struct {
	jwt.RegisteredClaims
	Kind    string `json:"caller_kind"`
	Sandbox string `json:"sandbox_id"`
}

// An admission says whose tokens a method takes.
type admission struct {
	hook  string
	kinds []string
}

func (h *Hooks) audience(hook string) string {
	return "urn:openshell:extension:" + hook + ":" + h.config.Name
}

func (h *Hooks) admit(ctx context.Context, a admission) (*caller, error) {
	text, _ := strings.CutPrefix(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), "Bearer ")
	c := new(caller)
	switch token, err := h.keys.Verify(text, h.audience(a.hook), c); {
	case err != nil:
		return nil, status.Error(codes.Unauthenticated, err.Error())
	case token.Header["typ"] != "openshell-ext+jwt": // the same key signs sandboxes' own tokens
		return nil, status.Error(codes.Unauthenticated, "the token is not of type openshell-ext+jwt")
	case !slices.Contains(a.kinds, c.Kind) || c.Kind == "supervisor" && c.Sandbox == "":
		return nil, status.Errorf(codes.PermissionDenied, "only a %s may call this", strings.Join(a.kinds, " or a "))
	}
	return c, nil
}

// unary makes a method, which reads no request before it has checked the token.
func unary[In, Out any](h *Hooks, name string, a admission, answer func(context.Context, *caller, *In) *Out) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		c, err := h.admit(ctx, a)
		if err != nil {
			return nil, err
		}
		in := new(In)
		if err := decode(in); err != nil {
			return nil, err
		}
		return answer(ctx, c, in), nil
	}}
}

// handshake is what gateways since 0.1 require of a manifest. They check that both sides agree.
func handshake(family string) *peer {
	contract := []string{"openshell." + family + ".contract"}
	return &peer{Version: &version{Major: 1}, Name: "stilegate", Build: "1", Supports: contract, Requires: contract}
}

// A misfit is an event that breaks OpenShell's contract or this configuration.
type misfit struct{ error }

func misfitf(format string, args ...any) error { return misfit{fmt.Errorf(format, args...)} }

// explain returns why something is denied, and a code, which is all that a sandbox is shown.
// Every failure is answered as a denial: OpenShell can be set to ignore an error.
func explain(ctx context.Context, err error) (reason, code string) {
	refusal, refused := errors.AsType[*enforce.Refusal](err)
	switch {
	case errors.As(err, new(misfit)):
		return clip(err.Error()), "invalid_request"
	case !refused || refusal.Rule == verdict.GuardFault:
		slog.ErrorContext(ctx, "denied for OpenShell, since the gate could not decide", "error", err)
		return "The gate could not decide.", "gate_fault"
	case refusal.Verdict == verdict.Escalate:
		return clip(refusal.Error()), "approval_required"
	}
	code = "denied_" + strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(refusal.Rule))
	return clip(refusal.Error()), code[:min(len(code), 64)]
}

// clip keeps a reason within what OpenShell takes as a valid answer.
func clip(reason string) string { return strings.ToValidUTF8(reason[:min(len(reason), 4000)], "") }
