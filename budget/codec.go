package budget

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/store"
)

// A stored record is its format's number, a run of varints, and the owner.
const recordFormat = 1

var errRecord = errors.New("budget: a counter is damaged")

func (r *record) encode() []byte {
	b := append(make([]byte, 0, 96+len(r.owner)+24*len(r.spends)), recordFormat)
	put := func(numbers ...uint64) {
		for _, n := range numbers {
			b = binary.AppendUvarint(b, n)
		}
	}
	put(r.share.hi, r.share.lo, uint64(r.quiet), uint64(len(r.spends)), uint64(len(r.leases)))
	var at moment
	for _, s := range r.spends {
		put(uint64(s.at-at), s.amount.hi, s.amount.lo)
		at = s.at
	}
	for _, l := range r.leases {
		var open uint64
		if l.open {
			open = 1
		}
		put(uint64(l.at), l.amount.hi, l.amount.lo, l.holder, l.seq, open, uint64(l.taken), uint64(l.asked))
	}
	return append(b, r.owner...)
}

func decodeRecord(b []byte) (*record, error) {
	if len(b) == 0 {
		return nil, errRecord
	}
	if b[0] != recordFormat {
		return nil, fmt.Errorf("budget: a counter has format %d, and this program reads format %d", b[0], recordFormat)
	}
	b = b[1:]
	var err error
	next := func() uint64 {
		n, size := binary.Uvarint(b)
		if size <= 0 {
			err = errRecord
		}
		b = b[max(size, 0):]
		return n
	}
	r := &record{share: units{next(), next()}, quiet: moment(next())}
	spends, leases := next(), next()
	for at := moment(0); spends > 0 && err == nil; spends-- {
		at += moment(next())
		r.spends = append(r.spends, spend{at, units{next(), next()}})
	}
	for ; leases > 0 && err == nil; leases-- {
		r.leases = append(r.leases, lease{
			spend{moment(next()), units{next(), next()}}, next(), next(), next() == 1, moment(next()), moment(next()),
		})
	}
	r.owner = string(b)
	return r, err
}

// loadRecord returns an empty record if none is stored.
func loadRecord(from store.Reader, key string) (*record, error) {
	b, err := from.Get(key)
	if err != nil || b == nil {
		return &record{}, err
	}
	return decodeRecord(b)
}
