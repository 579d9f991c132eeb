package identity

import (
	"context"
	"crypto"
	"crypto/hmac"
	"errors"
)

// Record returns the grant in a form that only [Authority.Resume] reads. Unlike
// a token it outlasts the grant's lifetime and the authority's keys.
func (g *Grant) Record() ([]byte, error) {
	var w writer
	w.AddUint8(1)
	w.count(len(g.links))
	for i := range g.links {
		w.link(&g.links[i])
		w.AddUint32(uint32(g.since[i] + 1))
	}
	w.count(len(g.issuers))
	for _, key := range g.issuers {
		w.AddBytes(key[:])
	}
	body, err := w.bytes()
	sum := g.authority.mac(forRecord, body)
	return append(body, sum[:]...), err
}

// Resume returns a grant from its record, as after a restart. An agent with a
// key of its own must bring it again.
func (a *Authority) Resume(ctx context.Context, record []byte, key crypto.Signer) (*Grant, error) {
	n := max(len(record)-len(digest{}), 0)
	if sum := a.mac(forRecord, record[:n]); !hmac.Equal(sum[:], record[n:]) {
		return nil, refuse(errInvalid, "this authority did not write the grant's record")
	}
	r := reader{rest: string(record[:n])}
	version := r.number(1)
	var line lineage
	for range r.number(2) {
		line.links, line.since = append(line.links, r.link()), append(line.since, int(r.number(4))-1)
	}
	for range r.number(2) {
		line.issuers = append(line.issuers, r.fixed())
	}
	if version != 1 || !r.done() {
		return nil, errors.New("identity: the grant's record is not in format 1")
	}
	if last := len(line.links) - 1; line.since[last] != ownKey {
		key = nil
	} else if err := holds(key, line.links[last].Key); err != nil {
		return nil, err
	}
	if err := a.sync(ctx); err != nil {
		return nil, err
	}
	g := a.newGrant(line, key)
	if err := g.Valid(ctx); err != nil {
		return nil, err
	}
	return g, nil
}
