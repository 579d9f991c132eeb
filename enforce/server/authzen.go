package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const (
	evaluationPath  = "/access/v1/evaluation"
	evaluationsPath = "/access/v1/evaluations"
	maxBatch        = 1000
)

// checkType refuses a body that is not labelled as JSON, as AuthZEN's certification requires.
func checkType(label string) error {
	if label == jsonType[0] {
		return nil
	}
	if kind, _, _ := mime.ParseMediaType(label); kind != jsonType[0] {
		return fail(http.StatusBadRequest, `send the header "Content-Type: application/json"`)
	}
	return nil
}

func discovery(w http.ResponseWriter, r *http.Request) error {
	base := "https://" + r.Host
	if r.TLS == nil && r.Header.Get("X-Forwarded-Proto") != "https" {
		base = "http://" + r.Host
	}
	writeJSON(w, map[string]string{
		"policy_decision_point": base, "access_evaluation_endpoint": base + evaluationPath, "access_evaluations_endpoint": base + evaluationsPath,
	})
	return nil
}

// An evaluated is true for allow alone. A client may ignore the context, so
// true must never rest on a condition in it.
type evaluated struct {
	Decision bool `json:"decision"`
	Context  struct {
		*verdict.Decision
		Error *failure `json:"error,omitempty"`
	} `json:"context"`
}

type failure struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func (s *Server) evaluation(v *visit, body object) (any, error) {
	if err := checkType(v.contentType); err != nil {
		return nil, err
	}
	return s.evaluate(v, body)
}

func (s *Server) evaluate(v *visit, body object) (*evaluated, error) {
	q := readEvaluation(body)
	if *body.err != nil {
		return nil, *body.err
	}
	var d verdict.Decision
	if ctx, lease, err := s.sessionFor(v, &q); err == nil {
		defer v.release(lease)
		d = s.gate.Check(ctx, q.tool, q.args)
	} else if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		d = refusal.Decision
	} else {
		return nil, err
	}
	e := &evaluated{Decision: d.Verdict == verdict.Allow}
	e.Context.Decision = &d
	return e, nil
}

// readEvaluation makes a call of AuthZEN's subject, action, resource and context.
func readEvaluation(body object) question {
	body.need("subject", "action", "resource")
	subject, action, resource := body.object("subject"), body.object("action"), body.object("resource")
	subject.need("type", "id")
	action.need("name")
	resource.need("type", "id")
	subject.word("type")
	resource.word("id")
	more := subject.object("properties")
	q := question{
		agent:   verdict.Agent{ID: subject.text("id"), Role: more.text("role"), Level: more.count("level")},
		session: more.text("session"), task: more.text("task"), facts: body.object("context").values("facts"),
		tool: action.text("name"), args: action.raw("properties"),
	}
	if q.args != nil && q.args[0] != '{' {
		action.refuse("properties", "must be an object")
		return q
	}
	if string(resource.word("type")) != "tool" {
		q.args = withResource(q.args, body.raw("resource"))
		return q
	}
	verb := q.tool
	if q.tool = resource.text("id"); verb != "call" && verb != "tools/call" && verb != q.tool {
		action.refuse("name", `must be "call" where the resource is a tool`)
	}
	if resource.raw("properties") != nil {
		resource.refuse("properties", "would not be judged: a tool's arguments are action.properties")
	}
	return q
}

// withResource adds the argument "resource", and leaves the others as they were spelled.
func withResource(args, resource []byte) []byte {
	rest := []byte("}")
	if args != nil {
		rest = bytes.TrimSpace(args[1:])
	}
	if rest[0] == '}' {
		return slices.Concat([]byte(`{"resource":`), resource, rest)
	}
	return slices.Concat([]byte(`{"resource":`), resource, []byte(","), rest)
}

func (s *Server) evaluations(v *visit, body object) (any, error) {
	if err := checkType(v.contentType); err != nil {
		return nil, err
	}
	// An array, so that a longer list takes no more memory.
	var room [maxBatch + 1]json.RawMessage
	if list := body.raw("evaluations"); list != nil && json.Unmarshal(list, &room) != nil {
		body.refuse("evaluations", "must be a list")
	}
	items := slices.DeleteFunc(room[:], func(item json.RawMessage) bool { return item == nil })
	options := body.object("options")
	semantic := options.text("evaluations_semantic")
	if !slices.Contains([]string{"", "execute_all", "deny_on_first_deny", "permit_on_first_permit"}, semantic) {
		options.refuse("evaluations_semantic", "must be execute_all, deny_on_first_deny or permit_on_first_permit")
	}
	var defaults []member
	size := 0
	for _, key := range []string{"subject", "action", "resource", "context"} {
		if text := body.raw(key); text != nil {
			defaults, size = append(defaults, member{[]byte(key), text}), size+len(text)
		}
	}
	switch {
	case *body.err != nil || len(items) == 0:
		return s.evaluate(v, body)
	case len(items) > maxBatch || len(items)*size > maxBody:
		return nil, fail(http.StatusRequestEntityTooLarge, "a batch has at most %d evaluations, and %d MiB of defaults over all of them", maxBatch, maxBody>>20)
	}
	// The request has paid for one. A batch beyond a whole second's worth pays for that much.
	if !v.rate.AllowN(time.Now(), min(len(items), v.rate.Burst())-1) {
		return nil, errTooFast
	}
	answers := make([]*evaluated, 0, len(items))
	for _, text := range items {
		item := object{name: "evaluations", err: new(error)}.split(text)
		for _, d := range defaults {
			if !slices.ContainsFunc(item.members, func(m member) bool { return bytes.Equal(m.key, d.key) }) {
				item.members = append(item.members, d)
			}
		}
		item.name = ""
		e, err := s.evaluate(v, item)
		if err != nil {
			status, message := describe(err)
			e = new(evaluated)
			e.Context.Error = &failure{status, message}
		}
		answers = append(answers, e)
		if semantic == "deny_on_first_deny" && !e.Decision || semantic == "permit_on_first_permit" && e.Decision {
			break
		}
	}
	return map[string][]*evaluated{"evaluations": answers}, nil
}
