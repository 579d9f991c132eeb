package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/verdict"
)

// A visit is one request by a caller whose credential is good.
type visit struct {
	*caller
	ctx    *pool.Lease // the request's, with the caller's own session
	frozen error

	contentType string
}

func (s *Server) authenticated(serve func(http.ResponseWriter, *http.Request, *visit) error) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) (err error) {
		v := &visit{contentType: r.Header.Get("Content-Type")}
		if v.caller, err = s.identify(r); err != nil {
			return err
		}
		if !v.rate.Allow() {
			return errTooFast
		}
		ctx := r.Context()
		if r.Header["Traceparent"] != nil {
			ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
		}
		if v.ctx, err = s.sessions.Get(ctx, v.own, v.facts); err == nil {
			defer v.ctx.Release()
			err = v.ctx.Session().Err(ctx)
		}
		switch refusal, ok := errors.AsType[*enforce.Refusal](err); {
		case v.gone.Load(): // it ended before its session began
			return problem{http.StatusUnauthorized, errNoCredential}
		case ok && refusal.Rule == verdict.GuardFrozen:
			v.frozen = err // its own calls are denied, and logged, by the gate
		case ok:
			return fail(http.StatusUnauthorized, "the credential's agent may not act: %s", refusal.Reason)
		case err != nil:
			return err
		}
		return serve(w, r, v)
	})
}

func (s *Server) identify(r *http.Request) (c *caller, err error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || !strings.HasPrefix(secret, secretPrefix) {
		err = errors.New("send \"Authorization: Bearer\" and a credential from `stilegate credential make`")
	} else if c, err = s.callers.find(r.Context(), idOf(secret)); !errors.Is(err, errNoCredential) {
		return c, err
	}
	if !s.strangers.Allow(r) {
		return nil, errTooFast
	}
	return nil, problem{http.StatusUnauthorized, err}
}

// A question is a call, and for whom a request says that it is.
type question struct {
	agent         verdict.Agent
	session, task string
	facts         map[string]any
	tool          string
	args          []byte
}

func (v *visit) release(l *pool.Lease) {
	if l != v.ctx {
		l.Release()
	}
}

// sessionFor leases the session that a question is about. It is the one place
// that believes what a body says of agents and facts.
func (s *Server) sessionFor(v *visit, q *question) (context.Context, *pool.Lease, error) {
	own := v.own
	asked := pool.Key{Owner: v.ID, Agent: q.agent, Session: cmp.Or(q.session, q.agent.ID), Task: q.task}
	if q.agent.ID == "" || q.agent.ID == own.Agent.ID {
		asked.Agent = verdict.Agent{ID: own.Agent.ID, Role: cmp.Or(q.agent.Role, own.Agent.Role), Level: cmp.Or(q.agent.Level, own.Agent.Level)}
		asked.Session, asked.Task = cmp.Or(q.session, own.Session), cmp.Or(q.task, own.Task)
	}
	switch {
	case asked == own && len(q.facts) == 0:
		return v.ctx, v.ctx, nil
	case len(v.Enforces) == 0:
		return nil, nil, fail(http.StatusForbidden, "the credential is that of agent %q: only an enforcer can name another agent, role, level, session or task, or state facts", own.Agent.ID)
	case !slices.Contains(v.Enforces, "*") && !slices.Contains(v.Enforces, asked.Agent.Role):
		return nil, nil, fail(http.StatusForbidden, "the credential enforces the roles %q, and not %q: the request must give the agent's role", v.Enforces, asked.Agent.Role)
	case v.frozen != nil:
		return nil, nil, v.frozen
	}
	// An enforcer's facts hold for all whom it speaks for.
	lease, err := s.sessions.Get(v.ctx.Context, asked, v.facts)
	if err != nil || len(q.facts) == 0 {
		return lease, lease, err
	}
	ctx, err := lease.Session().WithFacts(lease, q.facts)
	if err != nil {
		lease.Release()
		return nil, nil, fail(http.StatusBadRequest, "the facts cannot be used: %w", err)
	}
	return ctx, lease, nil
}
