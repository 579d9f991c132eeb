package enforce

import (
	"bytes"
	"errors"
	"sync"
	"time"
)

const maxOwed = 10_000

// ErrUnacknowledged says that an enforcer gets no more decisions for now.
var ErrUnacknowledged = errors.New("the enforcer has 10,000 decisions to acknowledge: it must report on some first")

// owed counts the reports that are due, by enforcer. Each sweep counts anew, and
// so takes in the reports that have come, and other processes' decisions.
type owed struct {
	mu     sync.Mutex
	counts map[string]int
}

func (o *owed) full(enforcer string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.counts[enforcer] >= maxOwed
}

func (o *owed) add(enforcer string, n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[string]int{}
	}
	o.counts[enforcer] += n
}

func (o *owed) set(counts map[string]int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counts = counts
}

func dueRecord(due time.Time, enforcer string) []byte {
	return []byte(due.Format(time.RFC3339Nano) + " " + enforcer)
}

func readDue(record []byte) (due time.Time, enforcer string, err error) {
	at, name, _ := bytes.Cut(record, []byte(" "))
	err = due.UnmarshalText(at)
	return due, string(name), err
}
