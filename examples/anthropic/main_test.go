package main

import (
	"testing"

	"github.com/stilegate/stilegate/examples/internal/desk/desktest"
)

func TestAgent(t *testing.T) { desktest.Test(t, agent) }
