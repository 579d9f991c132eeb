package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

const (
	maxRounds     = 32
	answerTimeout = 30 * time.Minute
	// soleQuestion is the key of a question that came as a request of its own.
	soleQuestion = "question"
)

var errRoots = refused{errors.New("the server asked for the client's roots, which the gate does not pass on: they could widen what the server reaches")}

// abilities are the kinds of question that a client says it can answer.
type abilities struct{ elicits, samples bool }

func abilitiesOf(req sdk.Request) abilities {
	if speaksSessionless(req) {
		declared, _ := req.GetParams().GetMeta()[sdk.MetaKeyClientCapabilities].(map[string]any)
		return abilities{declared["elicitation"] != nil, declared["sampling"] != nil}
	}
	if start := req.GetSession().(*sdk.ServerSession).InitializeParams(); start != nil && start.Capabilities != nil {
		return abilities{start.Capabilities.Elicitation != nil, start.Capabilities.Sampling != nil} //nolint:staticcheck // clients still sample
	}
	return abilities{}
}

// A stop is a flight that waits for answers.
type stop struct {
	*flight
	answers chan sdk.InputResponseMap
}

// converse sends the errand, and again with the client's answers for as long as
// the server asks. The server's own state never reaches the client.
func (f *flight) converse(r reply) (sdk.Result, error) {
	for asked := 0; ; asked++ {
		result, err := f.send(f, f.call.Args(), r)
		if err != nil {
			return nil, err
		}
		questions, state := inputOf(result)
		if questions == nil && state == "" {
			return result, nil
		}
		if asked == maxRounds {
			return nil, refused{fmt.Errorf("the server asked for input more than %d times", maxRounds)}
		}
		r.state = state
		if r.answers, err = f.ask(f.call.Context(), questions, []*flight{f}); err != nil {
			return nil, err
		}
	}
}

func inputOf(result sdk.Result) (questions sdk.InputRequestMap, state string) {
	switch r := result.(type) {
	case *sdk.CallToolResult:
		return r.InputRequests, r.RequestState
	case *sdk.GetPromptResult:
		return r.InputRequests, r.RequestState
	case *sdk.ReadResourceResult:
		return r.InputRequests, r.RequestState
	}
	return nil, ""
}

// ask labels a server's questions as from these flights, puts them to the client, and judges the answers.
func (f *flight) ask(ctx context.Context, questions sdk.InputRequestMap, from []*flight) (sdk.InputResponseMap, error) {
	if len(questions) == 0 { // the server only wants to be asked again
		sleep(ctx, minPause, nil)
		return nil, ctx.Err()
	}
	for _, q := range questions {
		if err := f.mayAsk(q); err != nil {
			return nil, err
		}
	}
	s, ticket := stop{f, make(chan sdk.InputResponseMap, 1)}, rand.Text()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	defer context.AfterFunc(f.call.Context(), cancel)()

	f.asking.Lock()
	defer f.asking.Unlock()
	if err := showAll(from, questions); err != nil {
		return nil, refused{err}
	}
	f.parked.Store(ticket, s)
	defer f.parked.Delete(ticket)
	f.flush()
	select {
	case f.turns <- turn{questions: questions, ticket: ticket}:
	case <-ctx.Done():
	}
	select {
	case answers := <-s.answers:
		return f.judgeAnswers(answers)
	case <-ctx.Done():
		return nil, refused{errors.New("the client did not answer the server's question")}
	}
}

func (f *flight) mayAsk(question sdk.InputRequest) error {
	switch tool, err := toolFor(question); {
	case err != nil:
		return err
	case tool == toolElicit && !f.elicits || tool == toolSample && !f.samples:
		return refused{fmt.Errorf("the server asked for input by %s, which the client does not support", tool)}
	case !f.session.Reaches(tool):
		return refused{fmt.Errorf("the server asked the client for input, and %s is outside the session's scope", tool)}
	}
	return nil
}

// resume takes a ticket once, from the session and for the tool that it was given for.
func (c *checkpoint) resume(ctx context.Context, req sdk.Request, r reply, tool string) (*flight, error) {
	found, _ := c.parked.Load(r.state)
	s, ok := found.(stop)
	if !ok || !same(s.session, c.gate.Session(ctx)) || s.tool != tool || !c.parked.CompareAndDelete(r.state, s) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the requestState is unknown, used or expired: its call may have run"}
	}
	s.round.Store(&round{ctx, req})
	s.answers <- r.answers
	return s.flight, nil
}

// toolFor returns the name under which a question or its answer is judged.
func toolFor(input any) (string, error) {
	switch input.(type) {
	case *sdk.ElicitParams, *sdk.ElicitResult:
		return toolElicit, nil
	case *sdk.CreateMessageParams, *sdk.CreateMessageWithToolsParams, *sdk.CreateMessageResult, *sdk.CreateMessageWithToolsResult: //nolint:staticcheck // servers still sample
		return toolSample, nil
	}
	return "", errRoots
}

// judgeAnswers returns the answers as they were judged. They leave for the
// server as arguments do.
func (f *flight) judgeAnswers(answers sdk.InputResponseMap) (judged sdk.InputResponseMap, _ error) {
	if len(answers) == 0 {
		return nil, nil
	}
	texts := map[string]json.RawMessage{}
	for key, answer := range answers {
		tool, err := toolFor(answer)
		if err != nil {
			return nil, err
		}
		call, err := f.begin(tool, map[string]any{"server": f.server, "tool": f.tool, "answer": answer}, enforce.Hook{})
		if err != nil {
			return nil, err
		}
		var args struct{ Answer json.RawMessage }
		err = json.Unmarshal(call.Args(), &args)
		// Saying yes once more is no loop, so each answer gets a result of its own.
		if _, err = call.End([]byte(rand.Text()), err); err != nil {
			return nil, refused{err}
		}
		texts[key] = args.Answer
	}
	text, err := json.Marshal(texts)
	if err == nil {
		err = json.Unmarshal(text, &judged)
	}
	return judged, err
}
