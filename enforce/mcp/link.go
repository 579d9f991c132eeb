package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// A link is one connection to a server, with the calls that are on it.
type link struct {
	*sdk.ClientSession
	upstream *upstream
	retired  chan struct{} // closed once calls go to the next link

	mu      sync.Mutex
	flights map[string]*flight // by the progress token that the server has for them
	user    *enforce.Session   // the first
	shared  bool               // whether there has been another
}

func (l *link) capabilities() *sdk.ServerCapabilities {
	return cmp.Or(l.InitializeResult().Capabilities, new(sdk.ServerCapabilities))
}

func (l *link) sessionless() bool { return l.InitializeResult().ProtocolVersion >= sessionless }

// board notes a flight until leave is called with the token.
func (l *link) board(f *flight) (token string) {
	token = strconv.FormatUint(f.number, 10)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.user = cmp.Or(l.user, f.session)
	l.shared = l.shared || !same(l.user, f.session)
	l.flights[token] = f
	return token
}

func (l *link) leave(token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.flights, token)
}

// suspects returns the flights that a message may be about if it does not say,
// oldest first. Once the link has served two sessions it might be the other's, and so there are none.
func (l *link) suspects() (flights []*flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		if !l.shared && f.tool != toolComplete && f.tool != toolSubscribe {
			flights = append(flights, f)
		}
	}
	slices.SortFunc(flights, func(a, b *flight) int { return cmp.Compare(a.number, b.number) })
	return flights
}

//nolint:staticcheck // servers still log and sample
func (l *link) client() *sdk.Client {
	u := l.upstream
	options := &sdk.ClientOptions{
		Capabilities:               new(sdk.ClientCapabilities), // no roots
		MultiRoundTrip:             &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler:     func(context.Context, *sdk.ToolListChangedRequest) { u.changed(toolList) },
		PromptListChangedHandler:   func(context.Context, *sdk.PromptListChangedRequest) { u.changed(promptList) },
		ResourceListChangedHandler: func(context.Context, *sdk.ResourceListChangedRequest) { u.changed(resourceList) },
		ResourceUpdatedHandler:     func(ctx context.Context, r *sdk.ResourceUpdatedNotificationRequest) { u.updated(ctx, r.Params.URI) },
	}
	// A server that is told of an ability may come to rely on it.
	if anyRoleHas(u.gateway.gate, toolElicit) {
		options.ElicitationHandler = func(ctx context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return askFor[*sdk.ElicitResult](ctx, l, r.Params)
		}
	}
	if anyRoleHas(u.gateway.gate, toolSample) {
		options.Capabilities.Sampling = new(sdk.SamplingCapabilities)
		options.CreateMessageWithToolsHandler = func(ctx context.Context, r *sdk.CreateMessageWithToolsRequest) (*sdk.CreateMessageWithToolsResult, error) {
			return askFor[*sdk.CreateMessageWithToolsResult](ctx, l, r.Params)
		}
	}
	client := sdk.NewClient(identity, options)
	client.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method == "server/discover" { // some earlier servers never answer what they do not know
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, listTimeout)
				defer cancel()
			}
			return next(ctx, method, req)
		}
	})
	return client
}

func anyRoleHas(gate *enforce.Gate, tool string) bool {
	p := gate.Policy()
	return len(p.Roles()) == 0 || slices.ContainsFunc(p.Roles(), func(name string) bool {
		role, _ := p.Role(name)
		tools, err := verdict.Scope{Tools: role.Scope.Tools}.Compile()
		return err == nil && tools.Tool(tool)
	})
}

// askFor answers a server of an earlier revision, which asks by a request of its own.
func askFor[Answer sdk.InputResponse](ctx context.Context, l *link, question sdk.InputRequest) (none Answer, _ error) {
	flights := l.suspects()
	if flights == nil {
		return none, errors.New("the gateway cannot tell which agent this question is for")
	}
	f := flights[0]
	answers, err := f.ask(ctx, sdk.InputRequestMap{soleQuestion: question}, flights)
	if answer, ok := answers[soleQuestion].(Answer); ok {
		return answer, nil
	}
	// The gate's reasons are for the agent, and not for the server.
	if refusal, ok := errors.AsType[refused](err); ok {
		f.unanswered.Store(&refusal)
	}
	return none, errors.New("the question was not answered")
}

//nolint:staticcheck // servers still log
func (l *link) overhear(r *jsonrpc.Request) bool {
	switch r.Method {
	case "notifications/progress":
		if p := new(sdk.ProgressNotificationParams); json.Unmarshal(r.Params, p) == nil {
			l.progress(p)
		}
	case "notifications/message":
		if p := new(sdk.LoggingMessageParams); json.Unmarshal(r.Params, p) == nil {
			l.log(p)
		}
	default:
		return false
	}
	return true
}

func (l *link) progress(p *sdk.ProgressNotificationParams) {
	token, _ := p.ProgressToken.(string)
	l.mu.Lock()
	f := l.flights[token]
	l.mu.Unlock()
	if f != nil {
		f.progress(*p, f)
	}
}

//nolint:staticcheck // servers still log
func (l *link) log(p *sdk.LoggingMessageParams) {
	if flights := l.suspects(); flights != nil {
		flights[0].notify(flights, func(ctx context.Context, client *sdk.ServerSession) error { return client.Log(ctx, p) })
	}
}

// askForLogs asks for all, since each client has a level of its own.
//
//nolint:staticcheck // servers still log
func (l *link) askForLogs(ctx context.Context) {
	if l.capabilities().Logging != nil && !l.sessionless() {
		_ = l.SetLoggingLevel(ctx, &sdk.SetLoggingLevelParams{Level: "debug"}) // it works without
	}
}

// meta returns all that a server learns of a request besides what was judged.
// The client's own _meta stays behind, since no rule sees it.
func (l *link) meta(f *flight, token string) sdk.Meta {
	req := f.round.Load().req
	given, meta := req.GetParams().GetMeta(), sdk.Meta{}
	if given[progressToken] != nil {
		meta[progressToken] = token
	}
	if !l.sessionless() {
		return meta
	}
	able := map[string]struct{}{}
	if f.elicits && f.session.Reaches(toolElicit) {
		able["elicitation"] = struct{}{}
	}
	if f.samples && f.session.Reaches(toolSample) {
		able["sampling"] = struct{}{}
	}
	meta[sdk.MetaKeyClientCapabilities] = able
	if !speaksSessionless(req) || given[sdk.MetaKeyLogLevel] != nil { //nolint:staticcheck // servers still log
		meta[sdk.MetaKeyLogLevel] = "debug" //nolint:staticcheck // likewise
	}
	return meta
}
