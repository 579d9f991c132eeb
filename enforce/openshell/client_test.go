package openshell_test

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/openshell"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

const (
	middleware  = "openshell.middleware.v1.SupervisorMiddleware"
	interceptor = "openshell.gateway_interceptor.v1.GatewayInterceptor"
)

var published = os.Getenv("OPENSHELL_PROTO")

var contract = sync.OnceValues(func() (linker.Files, error) {
	dir, files := "testdata", []string{"hooks.proto"}
	if published != "" {
		dir, files = published, []string{"supervisor_middleware.proto", "gateway_interceptor.proto"}
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{dir}})}
	return compiler.Compile(context.Background(), files...)
})

// A shell plays OpenShell to a server. It knows the messages from a .proto file alone.
type shell struct {
	*enforce.Gate
	t      *testing.T
	config enforce.Config
	server *server.Server
	conn   *grpc.ClientConn
	key    ed25519.PrivateKey
}

func newShell(t *testing.T, src string, config openshell.Config) *shell {
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err)
	s := &shell{t: t, config: enforce.Config{Policy: p, Store: store.NewMemory(), Log: audit.Memory(), Secret: make([]byte, 32)}}
	s.Gate, err = enforce.Open(t.Context(), s.config)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })

	s.key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der, err := x509.MarshalPKIXPublicKey(s.key.Public())
	require.NoError(t, err)
	config.Gateway, config.Keys = "lab", filepath.Join(t.TempDir(), "public.pem")
	require.NoError(t, os.WriteFile(config.Keys, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), 0o600))

	s.server, err = server.Listen(t.Context(), s.Gate, server.Config{Address: "127.0.0.1:0", OpenShellAddress: "127.0.0.1:0", OpenShell: &config})
	require.NoError(t, err)
	go func() { _ = s.server.Serve(t.Context()) }()
	s.conn, err = grpc.NewClient("passthrough:///"+strings.TrimPrefix(s.server.OpenShellURL(), "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { s.conn.Close(); s.server.Close() })
	return s
}

// as returns a context with the token of the gateway, or of a sandbox's supervisor.
func (s *shell) as(hook, sandbox string, changes ...func(*jwt.Token, jwt.MapClaims)) context.Context {
	claims := jwt.MapClaims{
		"iss": "openshell-gateway:lab", "aud": "urn:openshell:extension:" + hook + ":stilegate", "exp": time.Now().Add(time.Hour).Unix(), "caller_kind": "gateway",
	}
	if sandbox != "" {
		maps.Copy(claims, jwt.MapClaims{"caller_kind": "supervisor", "sandbox_id": sandbox})
	}
	token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims)
	token.Header["typ"] = "openshell-ext+jwt"
	for _, change := range changes {
		change(token, claims)
	}
	text, err := token.SignedString(s.key)
	require.NoError(s.t, err)
	return metadata.AppendToOutgoingContext(s.t.Context(), "authorization", "Bearer "+text)
}

// messages returns a method's request, from its JSON form, and an empty reply.
func (s *shell) messages(service, method, request string) (in, out proto.Message) {
	files, err := contract()
	require.NoError(s.t, err)
	var m protoreflect.MethodDescriptor
	for _, file := range files {
		if d := file.Services().ByName(protoreflect.FullName(service).Name()); d != nil {
			m = d.Methods().ByName(protoreflect.Name(method))
		}
	}
	in = dynamicpb.NewMessage(m.Input())
	require.NoError(s.t, protojson.Unmarshal([]byte(request), in))
	return in, dynamicpb.NewMessage(m.Output())
}

func (s *shell) text(m proto.Message) string {
	text, err := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(m)
	require.NoError(s.t, err)
	return string(text)
}

func (s *shell) call(ctx context.Context, service, method, request string) (string, error) {
	in, out := s.messages(service, method, request)
	err := s.conn.Invoke(ctx, "/"+service+"/"+method, in, out)
	return s.text(out), err
}

// socket opens a WebSocket's stream, and returns what sends an event and awaits its answer, if it has one.
func (s *shell) socket(ctx context.Context) func(event string) (string, error) {
	const method = "EvaluateWebSocketSession"
	stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+middleware+"/"+method)
	require.NoError(s.t, err)
	return func(event string) (string, error) {
		in, out := s.messages(middleware, method, event)
		if err := stream.SendMsg(in); err == nil && strings.Contains(event, "sessionStart") {
			return "", nil
		}
		err := stream.RecvMsg(out)
		return s.text(out), err
	}
}
