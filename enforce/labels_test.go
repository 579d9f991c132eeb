package enforce_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/verdict"
)

func TestLabelledContentAsAToolsNameIsNotLogged(t *testing.T) {
	const secret = "the_merger_closes_on_friday_and_nobody_may_know"
	d := newDesk(t, allowAll+`sources: [{label: private, when: tool == "read"}]`)
	d.runs("read", "", secret)
	assert.NotContains(t, d.refuses(secret, "", verdict.Escalate, verdict.GuardExposure).Error(), "merger")
	assert.Equal(t, "post", d.refuses("post", "", verdict.Escalate, verdict.GuardExposure).Tool)
	var tools []string
	for _, e := range d.entries("decision") {
		tools = append(tools, e.Decision.Tool)
	}
	assert.Equal(t, []string{"read", "[labelled]", "post"}, tools)
}
