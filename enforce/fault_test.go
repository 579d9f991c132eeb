package enforce_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

var errDisk = &fs.PathError{Op: "write", Path: "/srv/gate/state", Err: syscall.ENOSPC}

// A shakyLog reports failure for writes that land.
type shakyLog struct {
	audit.Storage
	failing atomic.Bool
}

func (s *shakyLog) Append(ctx context.Context, batch []byte, n int, sync bool) (int64, error) {
	first, err := s.Storage.Append(ctx, batch, n, sync)
	if s.failing.Load() {
		err = errDisk
	}
	return first, err
}

type shakyStore struct {
	store.Store
	readOnly, lost atomic.Bool
}

func (s *shakyStore) Update(ctx context.Context, fn func(store.Tx) error) error {
	if s.readOnly.Load() {
		return errDisk
	}
	return s.Store.Update(ctx, fn)
}

func (s *shakyStore) Sync(ctx context.Context) error {
	if s.lost.Load() {
		return errDisk
	}
	return s.Store.Sync(ctx)
}

func (s *shakyStore) CatchUp(ctx context.Context) error { return s.Sync(ctx) }

func shakyDesk(t *testing.T, src string) (*desk, *shakyStore, *shakyLog) {
	config := inMemory(t, src)
	s, log := &shakyStore{Store: config.Store}, &shakyLog{Storage: config.Log}
	config.Store, config.Log = s, log
	return openDesk(t, config), s, log
}

func TestAWriteOfUnknownOutcomeStopsTheGate(t *testing.T) {
	d, _, log := shakyDesk(t, spending)
	log.failing.Store(true)
	assert.ErrorIs(t, d.refuses("pay", `{"amount":8}`, verdict.Deny, "guard:fault"), errDisk)
	log.failing.Store(false)
	d.refuses("pay", `{"amount":1}`, verdict.Deny, "guard:fault")
	assert.Equal(t, verdict.Deny, d.Check(d.ctx, "pay", `{"amount":1}`).Verdict)
	assert.Error(t, d.Close())

	openDesk(t, d.config).runs("pay", `{"amount":8}`, "a call that never started cost nothing")
}

func TestALostStoreDenies(t *testing.T) {
	d, s, _ := shakyDesk(t, spending)
	s.readOnly.Store(true)
	d.refuses("pay", `{"amount":1}`, verdict.Deny, "guard:fault")
	s.readOnly.Store(false)
	s.lost.Store(true)
	d.refuses("look", "", verdict.Deny, "guard:fault")
	s.lost.Store(false)
	d.runs("pay", `{"amount":1}`, "")
}

func TestAResultWhoseLabelIsLostIsWithheld(t *testing.T) {
	d, s, _ := shakyDesk(t, vault)
	out, err := d.Do(d.ctx, "read", nil, func(context.Context, json.RawMessage) ([]byte, error) {
		s.readOnly.Store(true)
		return []byte(payroll), errors.New(payroll)
	})
	assert.Nil(t, out)
	require.ErrorIs(t, err, enforce.ErrRan)
	assert.NotContains(t, err.Error(), "harbour")
}

func TestAFaultsCauseGoesToTheHostAndNotToTheModel(t *testing.T) {
	var told strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&told) // where slog's default handler writes

	d, s, _ := shakyDesk(t, vault)
	_, ran := d.Do(d.ctx, "read", nil, func(context.Context, json.RawMessage) ([]byte, error) {
		s.readOnly.Store(true)
		return []byte(payroll), nil
	})
	s.lost.Store(true)
	for _, err := range []error{ran, d.refuses("look", "", verdict.Deny, "guard:fault"), d.refuses("look", "", verdict.Deny, "guard:fault")} {
		require.ErrorIs(t, err, errDisk)
		assert.Contains(t, err.Error(), syscall.ENOSPC.Error())
		assert.NotContains(t, err.Error(), errDisk.Path)
	}
	assert.Equal(t, 2, strings.Count(told.String(), errDisk.Error()), "a cause that repeats is written once")
}
