package server

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/enforce"
)

func TestOwingTooManyReportsIsNoFaultOfTheGate(t *testing.T) {
	status, text := describe(enforce.ErrUnacknowledged)
	assert.Equal(t, http.StatusTooManyRequests, status)
	assert.Contains(t, text, "to acknowledge")
}
