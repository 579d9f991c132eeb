package enforce

import (
	"context"
	"errors"
	"io/fs"

	"github.com/stilegate/stilegate/audit"
)

// Audit returns what package audit needs to read the log of a gate with this
// configuration. It changes nothing and needs no policy. The secret is nil if
// there is none to be had, as in an assessor's copy: such a log can be verified
// and listed, but its kept content cannot be read.
func (c Config) Audit() (storage audit.Storage, logSecret []byte, err error) {
	at := c.location()
	secret, err := at.ReadSecret()
	if errors.Is(err, fs.ErrNotExist) {
		return at.LogStorage(), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return at.LogStorage(), secret.LogKey(), nil
}

// MoveState copies all that is in the folder c.Dir to c.Store and c.Log, which
// must be empty, and verifies the log there. Then it marks the folder, so that no
// gate opens it again. It refuses a folder that a gate has open. If MoveState
// is cut short, run it again. progress may be nil.
func MoveState(ctx context.Context, c Config, progress func(done, total int64)) (*audit.Report, error) {
	return c.location().Move(ctx, progress)
}
