package enforce_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func TestAnEnforcerCanOweOnlySoManyReports(t *testing.T) {
	config := inMemory(t, controlled)
	config.Buffered = true
	d := openDesk(t, config)
	bind := func(d *desk, enforcer string) error {
		_, err := d.Bind(d.ctx, "scan", "", enforce.BindConfig{Enforcer: enforcer, Within: time.Hour})
		return err
	}
	soon := func(d *desk, want error) {
		t.Helper()
		require.Eventually(t, func() bool { return errors.Is(bind(d, "plc"), want) }, 10*time.Second, 20*time.Millisecond)
	}
	var owed []*enforce.Binding
	for range 9990 {
		owed = append(owed, d.bind("scan", "", time.Hour))
	}
	soon(d, enforce.ErrUnacknowledged)
	assert.NoError(t, bind(d, "another"))
	soon(openDesk(t, config), enforce.ErrUnacknowledged)

	for _, b := range owed[:100] {
		d.acknowledge(b, enforce.Ack{Applied: verdict.Deny})
	}
	soon(d, nil)
}
