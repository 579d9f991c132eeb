package enforce

import (
	"context"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/taint"
)

type labelEvent struct {
	Label  string `json:"label"`
	Reason string `json:"reason,omitempty"`
}

// Labels returns the labels of the content that the session has seen.
func (s *Session) Labels() []string { return append([]string(nil), s.memory.Labels()...) }

// Label tells the gate that the host is showing the agent labelled content,
// such as a customer's record in the prompt: text, or any JSON value. If Label
// fails, do not show it.
func (s *Session) Label(ctx context.Context, label string, content any) error {
	if label == "" {
		return errors.New("a label needs a name")
	}
	shown := canon.Glance(resultBytes(content))
	if err := s.gate.steps.Enter(); err != nil {
		return err
	}
	defer s.gate.steps.Leave()
	origin := taint.Origin{Tool: "the host", Time: s.gate.store.Now()}
	if err := s.memory.Learn(ctx, origin, []string{label}, shown, nil); err != nil {
		return fmt.Errorf("labelling %s: %w", label, err)
	}
	return s.event("label", labelEvent{Label: label}, true)
}

// Release takes a label and its fingerprints off the session. The reason is logged.
func (s *Session) Release(ctx context.Context, label, reason string) error {
	if err := s.gate.steps.Enter(); err != nil {
		return err
	}
	defer s.gate.steps.Leave()
	if err := s.event("release", labelEvent{label, reason}, false); err != nil {
		return fmt.Errorf("releasing %s: %w", label, err)
	}
	return s.memory.Release(ctx, label)
}
