package approval

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/stilegate/stilegate/store"
)

// The most that one agent, with all that it handed work to, may have waiting.
const (
	maxCalls = 20_000
	maxBytes = 256 << 20
)

// ErrFull says that an agent has as many calls waiting as it may.
var ErrFull = fmt.Errorf("an agent may have at most %d calls, or %d MiB, waiting for approval", maxCalls, maxBytes>>20)

const backlogKeys = "held/1/backlog/"

// A backlog is what an agent has waiting, by the end of the hour in which it
// expires. So a call is counted without a scan, and expires without a write.
type backlog map[int64]weight

type weight struct {
	Calls int `json:"calls"`
	Bytes int `json:"bytes"`
}

// weigh adds h to its agent's backlog if it has started to wait, or takes it off if
// it has stopped.
func weigh(tx store.Tx, h *Held, waits bool, now time.Time) error {
	agent := h.Agent.ID
	if len(h.Chain) > 0 {
		agent = h.Chain[len(h.Chain)-1].Agent.ID
	}
	key, l := keyOf(backlogKeys, agent), backlog{}
	value, err := tx.Get(key)
	if value != nil {
		err = json.Unmarshal(value, &l)
	}
	if err != nil {
		return err
	}
	hour, sign := h.Expires.Truncate(time.Hour).Add(time.Hour).Unix(), -1
	if waits {
		sign = 1
	}
	l[hour] = weight{l[hour].Calls + sign, l[hour].Bytes + sign*(len(h.Tool)+h.Size)}
	maps.DeleteFunc(l, func(hour int64, w weight) bool { return hour <= now.Unix() || w.Calls <= 0 })
	if len(l) == 0 {
		return tx.Delete(key)
	}
	var total weight
	for ends, w := range l {
		total, hour = weight{total.Calls + w.Calls, total.Bytes + w.Bytes}, max(hour, ends)
	}
	if waits && (total.Calls > maxCalls || total.Bytes > maxBytes) {
		return ErrFull
	}
	if value, err = json.Marshal(l); err != nil {
		return err
	}
	return tx.Put(key, value, time.Unix(hour, 0).Sub(now))
}
