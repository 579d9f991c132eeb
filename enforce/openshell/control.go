package openshell

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/verdict"
)

const controlService = "openshell.v1.OpenShell"

// guarded are the gateway's methods that change what a running sandbox may reach.
// Providers and their profiles bring network rules with them.
var guarded = [...]string{
	"UpdateConfig", "ApproveDraftChunk", "ApproveAllDraftChunks", "EditDraftChunk", "UndoDraftChunk",
	"AttachSandboxProvider", "ImportProviderProfiles", "UpdateProviderProfiles",
}

var gateways = admission{"interceptor", []string{"gateway"}}

func (h *Hooks) interceptor() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: "openshell.gateway_interceptor.v1.GatewayInterceptor",
		Methods: []grpc.MethodDesc{
			unary(h, "Describe", gateways, func(context.Context, *caller, *nothing) *interceptorManifest {
				m := &interceptorManifest{Name: "stilegate", OnFailure: "fail_closed", Audience: h.audience("interceptor"), Handshake: handshake("gateway-interceptor")}
				for _, method := range guarded {
					m.Bindings = append(m.Bindings, &interceptorBinding{method, &selector{controlService + "/" + method}, []int32{validatePhase}})
				}
				return m
			}),
			unary(h, "Evaluate", gateways, func(ctx context.Context, _ *caller, op *operation) *operationResult {
				d, err := h.change(ctx, op)
				if err != nil {
					reason, code := explain(ctx, err)
					return &operationResult{Reason: reason, Status: "PERMISSION_DENIED", Notes: map[string]string{"stilegate_code": code}}
				}
				return &operationResult{Allowed: true, Notes: map[string]string{"stilegate_rule": d.Rule, "stilegate_reason": clip(d.Reason)}}
			}),
		},
	}
}

var errConditions = &enforce.Refusal{Decision: verdict.Decision{
	Verdict: verdict.Deny, Rule: verdict.GuardArgs, Severity: verdict.Medium,
	Reason: "A rule sets a condition, which cannot be applied to a change in OpenShell.",
}}

// needsPeople is the floor under every change, so that no default or broad rule lets one through.
var needsPeople = &enforce.Refusal{Decision: verdict.Decision{
	Verdict: verdict.Escalate, Rule: "guard:openshell", Severity: verdict.High,
	Reason: "This changes what a sandbox may do, so a person must approve it.",
}}

func (h *Hooks) change(ctx context.Context, op *operation) (d verdict.Decision, err error) {
	if op.Service != controlService || op.Validate == nil || op.Validate.Operation == nil {
		return d, misfitf("only the validate phase of %s is judged", controlService)
	}
	// A sandbox asks under its own id, so that freezing it stops its changes too.
	who := cmp.Or(op.Principal["sandbox_id"], op.Principal["kind"]+":"+op.Principal["subject"])
	session, err := h.sessions.Get(ctx, pool.Key{Session: "control:" + who, Agent: verdict.Agent{ID: who, Role: h.config.ControlRole}}, nil)
	if err != nil {
		return d, err
	}
	defer session.Release()

	tool := "openshell." + op.Method
	text, args, err := canon.Args(map[string]any{"operation": op.Validate.Operation.AsMap(), "principal": map[string]any{
		"kind": op.Principal["kind"], "subject": op.Principal["subject"], "sandbox_id": op.Principal["sandbox_id"],
		"roles": append([]string{}, strings.FieldsFunc(op.Principal["roles"], func(r rune) bool { return r == ',' })...),
	}})
	if err != nil {
		return d, misfit{err}
	}
	call, err := h.gate.Begin(session, tool, text, enforce.Hook{Check: func(judged map[string]any) error {
		if canon.Hash(tool, judged) != canon.Hash(tool, args) {
			return errConditions
		}
		return needsPeople
	}})
	if err != nil {
		return d, err
	}
	if d = call.Decision(); d.Conditions != nil && d.Conditions.Timeout > 0 {
		_, err = call.End(nil, enforce.NoEffect(errConditions))
		return d, errors.Join(errConditions, err)
	}
	_, err = call.End(nil, nil)
	return d, err
}
