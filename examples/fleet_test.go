package examples_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/internal/pgtest"
)

func TestFleet(t *testing.T) {
	pgtest.Server(t).Crash() // only to learn that there is one to start
	assert.Regexp(t, `^One cap of 100:
  node 1, refund: done
  node 2, refund: done
  node 3, refund: .*budget:refunds.* 20 of 100 .*
One inbox:
  node 1, close_account: .*approval.*
  a person approves close_account
  node 2, close_account: done
  node 3, close_account: .*approval.*
One memory:
  node 1, read_customer: Customer C7.*
  node 1 is killed
  node 3, post: .*denied \(guard:leak\).*
One log: [1-9]\d+ entries verify.
Files on the nodes' disk: 0
$`, output(t, "fleet"))
}
