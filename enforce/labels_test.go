package enforce_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func TestAShadowDoesNotLogALabelledToolName(t *testing.T) {
	const secret = "the_merger_closes_on_friday_and_nobody_may_know"
	d, team := newDesk(t, allowAll+`sources: [{label: private, when: tool == "read"}]`), newDuo(t)
	d.runs("read", "", secret)
	number := team.shadow(t, d.Gate, "name: closed\n"+team.people())
	_ = d.refuses(secret, "", verdict.Escalate, verdict.GuardExposure)
	tally, err := d.Registry().Differences(d.ctx, number)
	require.NoError(t, err)
	require.Len(t, tally.Differences, 1)
	assert.Equal(t, "[labelled]", tally.Differences[0].Tool)
}

func TestLabelledContentAsAToolsNameIsNotLogged(t *testing.T) {
	const secret = "the_merger_closes_on_friday_and_nobody_may_know"
	d := newDesk(t, allowAll+`sources: [{label: private, when: tool == "read"}]
inside: {tools: ["own_*"]}`)
	d.runs("read", "", secret)
	d.runs("own_ "+secret, "", "")
	assert.NotContains(t, d.refuses(secret, "", verdict.Escalate, verdict.GuardExposure).Error(), "merger")
	assert.Equal(t, "post", d.refuses("post", "", verdict.Escalate, verdict.GuardExposure).Tool)
	var tools []string
	for _, e := range d.entries("decision") {
		tools = append(tools, e.Decision.Tool)
	}
	assert.Equal(t, []string{"read", "[labelled]", "[labelled]", "post"}, tools)
}
