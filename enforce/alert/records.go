package alert

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/store"
)

// Alerts are numbered in the order of storing. Each sink has a cursor, and makes
// itself a ticket for each alert that the cursor passes.
const (
	countKey   = "alert/1/count"
	alertKeys  = "alert/1/alert/"  // NUMBER
	cursorKeys = "alert/1/cursor/" // SINK
	ticketKeys = "alert/1/ticket/" // SINK/NUMBER
)

const (
	keepFor  = 7 * 24 * time.Hour
	keepMost = 10_000
)

// A ticket is an alert that a sink has yet to take.
type ticket struct {
	Sink   string    `json:"sink"`
	Number int64     `json:"number"`
	Tries  int       `json:"tries,omitempty"`
	Due    time.Time `json:"due,omitzero"` // pushed back while a process is sending it
	Error  string    `json:"error,omitempty"`
}

func numbered(prefix string, n int64) string { return fmt.Sprintf("%s%012d", prefix, n) }

// load returns nil for a key that is absent.
func load[T any](r store.Reader, key string) (v *T, err error) {
	value, err := r.Get(key)
	if value != nil {
		err = json.Unmarshal(value, &v)
	}
	return v, err
}

func save[T any](tx store.Tx, key string, ttl time.Duration, v T) error {
	value, err := json.Marshal(v)
	if err == nil {
		err = tx.Put(key, value, ttl)
	}
	return err
}

func loadNumber(r store.Reader, key string) (int64, error) {
	n, err := load[int64](r, key)
	if n == nil {
		return 0, err
	}
	return *n, err
}

func add(tx store.Tx, batch []raised) error {
	n, err := loadNumber(tx, countKey)
	for _, r := range batch {
		n++
		if err = errors.Join(err, save(tx, numbered(alertKeys, n), keepFor, r.Alert)); n > keepMost {
			err = errors.Join(err, tx.Delete(numbered(alertKeys, n-keepMost)))
		}
	}
	return errors.Join(err, save(tx, countKey, 0, n))
}

func scanTickets(r store.Reader, prefix string, each func(*ticket)) error {
	return r.Scan(prefix, func(_ string, value []byte) error {
		t := new(ticket)
		err := json.Unmarshal(value, t)
		each(t)
		return err
	})
}

func recent(r store.Reader, limit int) ([]Alert, error) {
	waiting := map[int64]map[string]string{}
	err := scanTickets(r, ticketKeys, func(t *ticket) {
		if t.Error == "" {
			return
		}
		if waiting[t.Number] == nil {
			waiting[t.Number] = map[string]string{}
		}
		waiting[t.Number][t.Sink] = t.Error
	})
	if err != nil {
		return nil, err
	}
	all := []Alert{}
	n, err := loadNumber(r, countKey)
	for ; err == nil && n > 0 && len(all) < limit; n-- {
		var a *Alert
		if a, err = load[Alert](r, numbered(alertKeys, n)); a == nil {
			break // it has expired, and so have all before it
		}
		a.Waiting = waiting[n]
		all = append(all, *a)
	}
	return all, err
}
