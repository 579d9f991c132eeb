package openshell

import (
	"context"
	"errors"
	"io"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// socket judges one WebSocket until it ends or the hooks close.
func (h *Hooks) socket(_ any, stream grpc.ServerStream) error {
	c, err := h.admit(stream.Context(), supervisors)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- h.converse(stream, c) }() // returning from here unblocks it
	select {
	case err := <-ended:
		return err
	case <-h.closed:
		return status.Error(codes.Unavailable, "the gate is shutting down")
	}
}

func (h *Hooks) converse(stream grpc.ServerStream, c *caller) error {
	ctx := stream.Context()
	var admitted *preflight
	var last uint64
	for {
		var event socketEvent
		if err := stream.RecvMsg(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var result socketResult
		switch m := event.Message; {
		case event.Preflight != nil:
			admitted, result.Preflight = event.Preflight, &preflightResult{Action: inspectSocket}
			if err := h.preflight(ctx, c, event.Preflight); err != nil {
				admitted, result.Preflight.Action = nil, denySocket
				result.Preflight.Reason, result.Preflight.Code = explain(ctx, err)
			}
		case m == nil:
			continue // the start and the end get no answer
		case admitted == nil || m.Sequence <= last:
			result.Message = m.denied(explain(ctx, misfitf("the message is out of order")))
		default:
			last, result.Message = m.Sequence, h.judgeMessage(ctx, c, admitted, m)
		}
		if err := stream.SendMsg(&result); err != nil {
			return err
		}
	}
}

// preflight only asks whether the sandbox may act at all. The upgrade itself
// comes to the HTTP hook, with its query and headers.
func (h *Hooks) preflight(ctx context.Context, c *caller, p *preflight) error {
	session, _, err := h.open(ctx, c, &httpRequest{Phase: p.Phase, Origin: p.Origin, Config: p.Config, Target: p.Target})
	if err != nil {
		return err
	}
	defer session.Release()
	return session.Session().Err(ctx)
}

// judgeMessage takes a message as a POST to the socket's URL, so that a rule
// which lets a sandbox only read stops it.
func (h *Hooks) judgeMessage(ctx context.Context, c *caller, p *preflight, m *socketMessage) *messageResult {
	post, binary := *p.Target, len(m.Binary) > 0
	post.Method = http.MethodPost
	in := &httpRequest{Phase: p.Phase, Origin: p.Origin, Config: p.Config, Target: &post, Body: m.Text}
	if binary {
		in.Body = m.Binary
	}
	judged := h.judge(ctx, c, in) // it has no headers, so what a rule writes in them has gone with the upgrade
	if judged.Decision != allow {
		return m.denied(judged.Reason, judged.Code)
	}
	result := &messageResult{Sequence: &m.Sequence, Decision: new(int32(allow))}
	if judged.HasBody && binary {
		result.Binary = append([]byte{}, judged.Body...)
	} else if judged.HasBody {
		result.Text = new(string(judged.Body))
	}
	return result
}

func (m *socketMessage) denied(reason, code string) *messageResult {
	return &messageResult{Sequence: &m.Sequence, Decision: new(int32(deny)), Reason: &reason, Code: &code}
}
