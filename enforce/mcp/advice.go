package mcp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/verdict"
)

// advise adds to a refusal what its reader cannot see from the other side of the protocol.
func (f *flight) advise(err error, relativePath bool) error {
	refusal, ok := errors.AsType[*enforce.Refusal](err)
	switch {
	case !ok:
		return err
	case refusal.Rule == verdict.GuardScope && relativePath:
		return fmt.Errorf("%w Give an absolute path: a relative one must be in scope from every folder where the server might start it", err)
	case f.server != "" && f.capsSession(refusal.Rule):
		return fmt.Errorf("%w Spending outlasts a restart: for new work, the operator can start another session or task (--session and --task of stilegate mcp)", err)
	}
	return err
}

// capsSession reports whether a rule is a budget that only a new session renews.
func (f *flight) capsSession(rule string) bool {
	return slices.ContainsFunc(f.gate.Policy().Budgets(), func(b *verdict.Budget) bool {
		return rule == guard.BudgetRule(b.ID) && b.Window == 0 && (b.Per == verdict.PerSession || b.Per == verdict.PerTask)
	})
}

// pastLimit reports whether a transport failed on too long an answer. The SDK keeps only the text of the cause.
func pastLimit(err error) bool {
	texts := []string{fmt.Sprintf("limit of %d MiB", maxAnswer>>20), fmt.Sprintf("exceeded %d bytes", maxAnswer), "body too large"}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}
