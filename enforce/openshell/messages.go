package openshell

import "google.golang.org/protobuf/types/known/structpb"

// These messages agree with OpenShell's on the wire, and have only the fields
// that the hooks use. Package protobuf reads their tags. Unlike generated code
// they register no names, which would clash with OpenShell's own in a program
// that has both. A oneof is its members side by side, and an enum is an int32.

// message marks a struct that gRPC may send or receive.
type message struct{}

func (*message) Reset()         {}
func (*message) String() string { return "" }
func (*message) ProtoMessage()  {}

type nothing struct{ message }

type peer struct {
	Version  *version `protobuf:"bytes,1,opt,name=version,proto3"`
	Name     string   `protobuf:"bytes,2,opt,name=name,proto3"`
	Build    string   `protobuf:"bytes,3,opt,name=build,proto3"`
	Supports []string `protobuf:"bytes,4,rep,name=supports,proto3"`
	Requires []string `protobuf:"bytes,5,rep,name=requires,proto3"`
}

type version struct {
	Major uint32 `protobuf:"varint,1,opt,name=major,proto3"`
}

// The request hook.

const (
	httpOperation, socketOperation = 1, 2
	beforeCredentials              = 1
	allow, deny                    = 1, 2
	inspectSocket, denySocket      = 1, 3
	appendHeader, overwriteHeader  = 1, 2
)

type middlewareManifest struct {
	message
	Name      string               `protobuf:"bytes,1,opt,name=name,proto3"`
	Bindings  []*middlewareBinding `protobuf:"bytes,3,rep,name=bindings,proto3"`
	Audience  string               `protobuf:"bytes,4,opt,name=audience,proto3"`
	Handshake *peer                `protobuf:"bytes,5,opt,name=handshake,proto3"`
}

type middlewareBinding struct {
	Operation  int32  `protobuf:"varint,1,opt,name=operation,proto3"`
	Phase      int32  `protobuf:"varint,2,opt,name=phase,proto3"`
	MaxPayload uint64 `protobuf:"varint,3,opt,name=max_payload,proto3"`
}

type configQuestion struct {
	message
	Config *structpb.Struct `protobuf:"bytes,1,opt,name=config,proto3"`
}

type configAnswer struct {
	message
	Valid  bool   `protobuf:"varint,1,opt,name=valid,proto3"`
	Reason string `protobuf:"bytes,2,opt,name=reason,proto3"`
}

type origin struct {
	Sandbox string `protobuf:"bytes,2,opt,name=sandbox,proto3"`
}

type target struct {
	Scheme string `protobuf:"bytes,1,opt,name=scheme,proto3"`
	Host   string `protobuf:"bytes,2,opt,name=host,proto3"`
	Port   uint32 `protobuf:"varint,3,opt,name=port,proto3"`
	Method string `protobuf:"bytes,4,opt,name=method,proto3"`
	Path   string `protobuf:"bytes,5,opt,name=path,proto3"`
	Query  string `protobuf:"bytes,6,opt,name=query,proto3"`
}

// A header is a line of a request, a write or a removal, which have the same first fields.
type header struct {
	Name       string `protobuf:"bytes,1,opt,name=name,proto3"`
	Value      string `protobuf:"bytes,2,opt,name=value,proto3"`
	OnExisting int32  `protobuf:"varint,3,opt,name=on_existing,proto3"`
}

type headerChange struct {
	Write  *header `protobuf:"bytes,1,opt,name=write,proto3"`
	Remove *header `protobuf:"bytes,2,opt,name=remove,proto3"`
}

type httpRequest struct {
	message
	Phase   int32            `protobuf:"varint,1,opt,name=phase,proto3"`
	Origin  *origin          `protobuf:"bytes,2,opt,name=origin,proto3"`
	Config  *structpb.Struct `protobuf:"bytes,3,opt,name=config,proto3"`
	Target  *target          `protobuf:"bytes,4,opt,name=target,proto3"`
	Headers []*header        `protobuf:"bytes,5,rep,name=headers,proto3"`
	Body    []byte           `protobuf:"bytes,6,opt,name=body,proto3"`
}

type httpResult struct {
	message
	Decision int32           `protobuf:"varint,1,opt,name=decision,proto3"`
	Reason   string          `protobuf:"bytes,2,opt,name=reason,proto3"`
	Body     []byte          `protobuf:"bytes,3,opt,name=body,proto3"`
	HasBody  bool            `protobuf:"varint,4,opt,name=has_body,proto3"`
	Changes  []*headerChange `protobuf:"bytes,5,rep,name=changes,proto3"`
	Code     string          `protobuf:"bytes,8,opt,name=code,proto3"`
}

type socketEvent struct {
	message
	Preflight *preflight     `protobuf:"bytes,1,opt,name=preflight,proto3"`
	Message   *socketMessage `protobuf:"bytes,3,opt,name=message,proto3"`
}

type preflight struct {
	Phase  int32            `protobuf:"varint,2,opt,name=phase,proto3"`
	Origin *origin          `protobuf:"bytes,3,opt,name=origin,proto3"`
	Target *target          `protobuf:"bytes,4,opt,name=target,proto3"`
	Config *structpb.Struct `protobuf:"bytes,7,opt,name=config,proto3"`
}

type socketMessage struct {
	Sequence uint64 `protobuf:"varint,1,opt,name=sequence,proto3"`
	Text     []byte `protobuf:"bytes,2,opt,name=text,proto3"`
	Binary   []byte `protobuf:"bytes,3,opt,name=binary,proto3"`
}

type socketResult struct {
	message
	Preflight *preflightResult `protobuf:"bytes,1,opt,name=preflight,proto3"`
	Message   *messageResult   `protobuf:"bytes,2,opt,name=message,proto3"`
}

type preflightResult struct {
	Action int32  `protobuf:"varint,1,opt,name=action,proto3"`
	Reason string `protobuf:"bytes,2,opt,name=reason,proto3"`
	Code   string `protobuf:"bytes,3,opt,name=code,proto3"`
}

// A messageResult is proto2, in which an empty replacement differs from none.
type messageResult struct {
	Sequence *uint64 `protobuf:"varint,1,opt,name=sequence"`
	Decision *int32  `protobuf:"varint,2,opt,name=decision"`
	Text     *string `protobuf:"bytes,3,opt,name=text"`
	Binary   []byte  `protobuf:"bytes,4,opt,name=binary"`
	Reason   *string `protobuf:"bytes,5,opt,name=reason"`
	Code     *string `protobuf:"bytes,6,opt,name=code"`
}

// The control-plane hook.

const validatePhase = 3

type interceptorManifest struct {
	message
	Name      string                `protobuf:"bytes,1,opt,name=name,proto3"`
	Bindings  []*interceptorBinding `protobuf:"bytes,2,rep,name=bindings,proto3"`
	OnFailure string                `protobuf:"bytes,3,opt,name=on_failure,proto3"`
	Audience  string                `protobuf:"bytes,5,opt,name=audience,proto3"`
	Handshake *peer                 `protobuf:"bytes,6,opt,name=handshake,proto3"`
}

type interceptorBinding struct {
	ID       string    `protobuf:"bytes,1,opt,name=id,proto3"`
	Selector *selector `protobuf:"bytes,2,opt,name=selector,proto3"`
	Phases   []int32   `protobuf:"varint,3,rep,packed,name=phases,proto3"`
}

type selector struct {
	RPC string `protobuf:"bytes,1,opt,name=rpc,proto3"`
}

type operation struct {
	message
	Service   string            `protobuf:"bytes,3,opt,name=service,proto3"`
	Method    string            `protobuf:"bytes,4,opt,name=method,proto3"`
	Principal map[string]string `protobuf:"bytes,5,rep,name=principal,proto3" protobuf_key:"bytes,1,opt,name=key,proto3" protobuf_val:"bytes,2,opt,name=value,proto3"`
	Validate  *proposal         `protobuf:"bytes,7,opt,name=validate,proto3"`
}

type proposal struct {
	Operation *structpb.Struct `protobuf:"bytes,1,opt,name=operation,proto3"`
}

type operationResult struct {
	message
	Allowed bool              `protobuf:"varint,1,opt,name=allowed,proto3"`
	Reason  string            `protobuf:"bytes,2,opt,name=reason,proto3"`
	Status  string            `protobuf:"bytes,3,opt,name=status,proto3"`
	Notes   map[string]string `protobuf:"bytes,5,rep,name=notes,proto3" protobuf_key:"bytes,1,opt,name=key,proto3" protobuf_val:"bytes,2,opt,name=value,proto3"`
}
