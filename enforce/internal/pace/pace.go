// Package pace limits the rate of requests from those who have not proved who they are.
package pace

import (
	"hash/maphash"
	"net"
	"net/http"
	"net/netip"

	"golang.org/x/time/rate"
)

// Rate is how many requests a second each address may make.
const Rate = 200

// A Limiter has a fixed number of buckets, so that no flood of addresses grows it.
type Limiter struct {
	seed    maphash.Seed
	buckets [1024]*rate.Limiter
}

// New returns a limiter.
func New() *Limiter {
	l := &Limiter{seed: maphash.MakeSeed()}
	for i := range l.buckets {
		l.buckets[i] = rate.NewLimiter(Rate, Rate)
	}
	return l
}

// Allow takes one request from its address's bucket. It goes by nothing that
// the sender can choose, so never ask it about someone who is known: behind a
// tunnel all share one address, and a flood would keep them out.
func (l *Limiter) Allow(r *http.Request) bool {
	return l.buckets[maphash.String(l.seed, sender(r))%uint64(len(l.buckets))].Allow()
}

// sender counts a /64 as one, since one IPv6 host may have all of it.
func sender(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	if addr, err := netip.ParseAddr(host); err == nil && addr.Unmap().Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return host
}
