package enforce_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func TestAnEnforcerCanOweOnlySoManyReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := inMemory(t, controlled)
		config.Buffered = true
		d := openDesk(t, config)
		bind := func(d *desk, enforcer string) error {
			time.Sleep(time.Second) // for a sweep to count what is owed
			synctest.Wait()
			_, err := d.Bind(d.ctx, "scan", "", enforce.BindConfig{Enforcer: enforcer, Within: time.Hour})
			return err
		}
		synctest.Wait()
		first := d.bind("scan", "", time.Hour)
		for range 9998 {
			d.bind("scan", "", time.Hour)
		}
		require.NoError(t, bind(d, "plc"))
		require.ErrorIs(t, bind(d, "plc"), enforce.ErrUnacknowledged)
		assert.NoError(t, bind(d, "another"))
		require.ErrorIs(t, bind(openDesk(t, config), "plc"), enforce.ErrUnacknowledged)

		d.acknowledge(first, enforce.Ack{Applied: verdict.Deny})
		require.NoError(t, bind(d, "plc"))
	})
}
