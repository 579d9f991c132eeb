package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/verdict"
)

func TestLimitsFromBothSides(t *testing.T) {
	s := newSite(t, server.Config{})
	secret := s.issue(server.Credential{})
	for _, limit := range []struct {
		most          int
		path, refusal string
		body          func(n int) string
	}{
		{17 << 20, evaluation, "413 .*17 MiB", func(n int) string { return smallRefund + strings.Repeat(" ", n-len(smallRefund)) }},
		{256, decisions, "400 .*256 bytes", func(n int) string { return `{"tool": "` + strings.Repeat("t", n) + `"}` }},
		{168, decisions, "400 .*168h", func(n int) string { return fmt.Sprintf(`{"tool": "lookup", "within": "%dh"}`, n) }},
		{1000, evaluation, "400 .*1000 keys", func(n int) string { return "{" + strings.Repeat(`"x": 0, `, n-3) + smallRefund[1:] }},
		{1000, evaluation + "s", "413 .*1000 evaluations", func(n int) string {
			return `{"evaluations": [{}` + strings.Repeat(", {}", n-1) + "], " + smallRefund[1:]
		}},
	} {
		assert.Regexp(t, "^200", s.send(secret, limit.path, limit.body(limit.most)), limit.refusal)
		assert.Regexp(t, "^"+limit.refusal, s.send(secret, limit.path, limit.body(limit.most+1)))
	}
	assert.Regexp(t, yes, s.send(secret, evaluation, smallRefund, "X-Padding", strings.Repeat("x", 63<<10)))
	assert.Regexp(t, "^431", s.send(secret, evaluation, smallRefund, "X-Padding", strings.Repeat("x", 80<<10)))

	s.issue(server.Credential{Agent: verdict.Agent{ID: strings.Repeat("a", 256)}})
	_, err := server.Issue(t.Context(), s.Gate, server.Credential{Agent: verdict.Agent{ID: strings.Repeat("a", 257)}})
	assert.ErrorContains(t, err, "256 bytes")
}
