package budget

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// The keys in the store. OWNER and KEY are keyed hashes, and KEY may be empty.
const (
	rootPrefix    = "budget/"
	counterPrefix = rootPrefix + "spent/"  // ID/EXTENT/OWNER/KEY: a record
	windowPrefix  = rootPrefix + "window/" // ID: the window last used
	recallPrefix  = rootPrefix + "recall/" // HOLDER/ and a counter's key: please give the lease back
)

// perShare is the extent of the counter that a handoff's share has.
const perShare = verdict.PerFleet + 1

func extentPrefix(budgetID string, per verdict.Extent) string {
	name := "share"
	if per != perShare {
		name = per.String()
	}
	return counterPrefix + url.PathEscape(budgetID) + "/" + name + "/"
}

func recallPrefixOf(holder uint64) string { return fmt.Sprintf("%s%016x/", recallPrefix, holder) }

// hash hides a name. Equal names of different kinds get different hashes.
func (l *Ledger) hash(kind byte, name string) string {
	mac := hmac.New(sha256.New, l.hashKey[:])
	mac.Write(append([]byte{kind}, name...))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

const (
	// retention is how long the counter of a session, task or share is kept once
	// nothing spends on it and no open session uses it, if it has no window.
	retention = 30 * 24 * time.Hour

	// keepSlack covers leases, clocks that disagree, and slow replays.
	keepSlack = time.Hour
	longest   = 100 * 365 * 24 * time.Hour
)

// lifetime is how long a counter is kept after a write, or 0 for ever.
func lifetime(per verdict.Extent, window moment) time.Duration {
	switch {
	case window > 0:
		d := min(time.Duration(window)*time.Microsecond, longest)
		return d + d/50 + keepSlack
	case per == verdict.PerSession || per == verdict.PerTask || per == perShare:
		return retention + keepSlack
	}
	return 0
}

func (c *counter) save(tx store.Tx, r *record, t terms, clock moment) error {
	r.owner = c.owner
	if c.per == perShare {
		r.share = t.cap
	}
	ttl, latest := lifetime(c.per, t.window), clock
	if n := len(r.spends); n > 0 {
		latest = max(latest, r.spends[n-1].at)
	}
	for _, l := range r.leases {
		latest = max(latest, l.at)
	}
	if t.window > 0 { // spending dated ahead stays until its window has really passed
		ttl += time.Duration(min(latest-clock, longest.Microseconds()/2)) * time.Microsecond
	}
	return tx.Put(c.key, r.encode(), ttl)
}

// noteWindow keeps all counters of a budget for longer when its window has grown.
func noteWindow(tx store.Tx, b *verdict.Budget) error {
	key, window := windowPrefix+url.PathEscape(b.ID), termsOf(b).window
	text := strconv.FormatInt(window, 10)
	stored, err := tx.Get(key)
	if err != nil || string(stored) == text {
		return err
	}
	if old, _ := strconv.ParseInt(string(stored), 10, 64); old != 0 && (window == 0 || window > old) {
		for _, per := range []verdict.Extent{b.Per, perShare} {
			if err := tx.Expire(extentPrefix(b.ID, per), lifetime(per, window)); err != nil {
				return err
			}
		}
	}
	return tx.Put(key, []byte(text), 0)
}
