package mcp

import (
	"context"
	"encoding/json"
	"errors"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// aboutKey holds the flights that a server's message may be about.
type aboutKey struct{}

func about(ctx context.Context, flights ...*flight) context.Context {
	return context.WithValue(ctx, aboutKey{}, flights)
}

// show labels what the agent is to see as if it were the result.
func (f *flight) show(content []byte) error {
	f.showing.Lock()
	defer f.showing.Unlock()
	if f.over {
		return errors.New("the call has ended")
	}
	return f.call.Show(content)
}

// showAll labels a message that is for the first flight's client, and could be about any.
func showAll(flights []*flight, message any) error {
	content, err := json.Marshal(message)
	for _, f := range flights {
		if err == nil {
			err = f.show(content)
		}
	}
	return err
}

// labelSent is sending middleware, and so labels no message that the SDK drops
// because the client has not asked for it. One that cannot be labelled is not sent.
func labelSent(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (_ sdk.Result, err error) {
		flights, _ := ctx.Value(aboutKey{}).([]*flight)
		if flights == nil {
			return next(ctx, method, req)
		}
		switch p := req.GetParams().(type) {
		case *sdk.ProgressNotificationParams:
			if p.Message != "" || len(p.Meta) > 0 {
				err = showAll(flights, []any{p.Message, p.Meta})
			}
		case *sdk.LoggingMessageParams: //nolint:staticcheck // servers still log
			err = showAll(flights, []any{p.Logger, p.Data, p.Meta})
		case sdk.InputRequest:
			return flights[0].askDirectly(p, func() (sdk.Result, error) { return next(ctx, method, req) })
		}
		if err != nil {
			return nil, err
		}
		return next(ctx, method, req)
	}
}

// askDirectly is for a handler in this process, which asks a client of an earlier revision by a request of its own.
func (f *flight) askDirectly(question sdk.InputRequest, send func() (sdk.Result, error)) (sdk.Result, error) {
	if err := f.mayAsk(question); err != nil {
		return nil, err
	}
	if err := showAll([]*flight{f}, question); err != nil {
		return nil, err
	}
	result, err := send()
	if err != nil {
		return nil, err
	}
	answer, _ := result.(sdk.InputResponse)
	judged, err := f.judgeAnswers(sdk.InputResponseMap{soleQuestion: answer})
	result, _ = judged[soleQuestion].(sdk.Result)
	return result, err
}
