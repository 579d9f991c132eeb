package approval

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/store"
)

// A call has a copy under pendingKeys for as long as it waits, so that listing
// those that wait reads nothing else.
const (
	pendingKeys = "held/1/pending/"
	callKeys    = "held/1/settled/"
	argsKeys    = "held/1/args/"
	givenKeys   = "held/1/given/"
	actKeys     = "held/1/act/"
)

const (
	inlineArgs = 4 << 10
	// keepAfter is how long a call stays in the store once it has expired.
	keepAfter = 7 * 24 * time.Hour
)

// ErrNotFound says that no held call has the id.
var ErrNotFound = errors.New("there is no such held call")

// A record is a held call as it is stored. Its arguments are bytes, because
// encoding them as JSON would respell what people have signed.
type record struct {
	*Held
	Args []byte `json:"args,omitempty"`
}

func decode(value []byte, now time.Time) (*Held, error) {
	r := record{Held: new(Held)}
	if err := json.Unmarshal(value, &r); err != nil {
		return nil, fmt.Errorf("a held call is damaged: %w", err)
	}
	h := r.Held
	if h.Args = r.Args; h.open() && !now.Before(h.Expires) {
		h.State = Expired
	}
	return h, nil
}

func load(r store.Reader, id string, now time.Time) (*Held, error) {
	value, err := r.Get(pendingKeys + id)
	if value == nil && err == nil {
		value, err = r.Get(callKeys + id)
	}
	if err != nil {
		return nil, err
	}
	if value == nil {
		return nil, ErrNotFound
	}
	h, err := decode(value, now)
	if err == nil && h.Size > inlineArgs {
		h.Args, err = r.Get(argsKeys + id)
	}
	return h, err
}

// loadAct returns the latest call held for an act, or nil.
func loadAct(r store.Reader, act string, now time.Time) (*Held, error) {
	id, err := r.Get(actKeys + act)
	if id == nil || err != nil {
		return nil, err
	}
	h, err := load(r, string(id), now)
	if errors.Is(err, ErrNotFound) || err == nil && h.Act != act {
		return nil, nil
	}
	return h, err
}

func (h *Held) ttl(now time.Time) time.Duration { return max(h.Expires.Sub(now), 0) + keepAfter }

// save fails with [ErrFull] if h would start to wait, and there is no room for it.
func save(tx store.Tx, h *Held, now time.Time) error {
	waiting, err := tx.Get(pendingKeys + h.ID)
	if waits := h.State == Pending; err == nil && waits != (waiting != nil) {
		err = weigh(tx, h, waits, now)
	}
	if err != nil {
		return err
	}
	r := record{Held: h}
	if h.Size <= inlineArgs {
		r.Args = h.Args
	}
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := tx.Put(callKeys+h.ID, value, h.ttl(now)); err != nil {
		return err
	}
	if h.State != Pending {
		return tx.Delete(pendingKeys + h.ID)
	}
	return tx.Put(pendingKeys+h.ID, value, max(h.Expires.Sub(now), time.Second))
}
