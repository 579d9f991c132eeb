package console

import (
	"errors"
	"net/http"

	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy/registry"
)

type versionPage struct {
	*registry.Version
	Source     string
	Tally      *registry.Tally
	Replayable bool
}

func (c *console) versions(v *visit, _ *frame) (any, error) {
	return c.gate.Registry().List(v.Context())
}

func (c *console) version(v *visit, f *frame) (_ any, err error) {
	ctx, r, p := v.Context(), c.gate.Registry(), &versionPage{Replayable: c.state != nil}
	if p.Version, err = r.Get(ctx, v.Form.Get("number")); err != nil {
		return nil, err
	}
	if p.Tally, err = r.Differences(ctx, p.Number); err != nil || f.Polled {
		return p, err
	}
	source, err := r.Source(ctx, p.Version)
	p.Source = string(source)
	return p, err
}

type replayPage struct {
	*registry.Version
	Report *replay.Report
}

// replayed runs the whole log through a version, which takes a core for seconds. So it runs one at a time.
func (c *console) replayed(v *visit, _ *frame) (_ any, err error) {
	ctx, r, p := v.Context(), c.gate.Registry(), new(replayPage)
	if c.state == nil {
		return nil, errNoPage
	}
	if p.Version, err = r.Get(ctx, v.Form.Get("number")); err != nil {
		return nil, err
	}
	config := replay.Config{Config: *c.state}
	if config.Policy, err = r.Policy(ctx, p.Version); err != nil {
		return nil, err
	}
	if !c.replaying.TryLock() {
		return nil, problem{http.StatusServiceUnavailable, errors.New("another replay is running: try again when it has ended")}
	}
	defer c.replaying.Unlock()
	if err := c.gate.Log().Sync(ctx); err != nil {
		return nil, err
	}
	p.Report, err = replay.Log(ctx, config)
	return p, err
}
