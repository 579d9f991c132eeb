package console

import "github.com/stilegate/stilegate/policy/registry"

type versionPage struct {
	*registry.Version
	Source string
	Tally  *registry.Tally
}

func (c *console) versions(v *visit, _ *frame) (any, error) {
	return c.gate.Registry().List(v.Context())
}

func (c *console) version(v *visit, f *frame) (_ any, err error) {
	ctx, r, p := v.Context(), c.gate.Registry(), new(versionPage)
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
