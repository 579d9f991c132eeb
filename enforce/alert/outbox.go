package alert

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/store"
)

// An Outbox keeps and delivers alerts. It is safe for concurrent use, and any
// number of processes can share its store.
type Outbox struct {
	store   store.Store
	syncLog func(context.Context) error

	mu      sync.Mutex // never held during I/O
	flood   flood
	pending []raised
	storing sync.Mutex

	wake     bell.Bell
	stop     context.CancelFunc
	writer   sync.WaitGroup
	couriers []*courier
}

// Open returns the outbox in s, and starts delivering to the sinks. syncLog
// makes the log's entries so far durable, which gives them their indexes.
func Open(s store.Store, syncLog func(context.Context) error, sinks ...Sink) (*Outbox, error) {
	for i, sink := range sinks {
		repeated := slices.ContainsFunc(sinks[:i], func(other Sink) bool { return other.Name == sink.Name })
		if sink.Name == "" || sink.Send == nil || repeated {
			return nil, fmt.Errorf("the alert sink %q needs a name of its own and a Send function", sink.Name)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	o := &Outbox{store: s, syncLog: syncLog, flood: flood{}, wake: bell.New(), stop: stop}
	o.writer.Go(func() { o.wake.Serve(ctx, time.Second, o.save) })
	o.writer.Go(func() { o.endWindows(ctx) })
	for _, sink := range sinks {
		o.couriers = append(o.couriers, startCourier(s, sink))
	}
	return o, nil
}

// maxPending bounds the alerts that wait for a store that fails. Past it they are
// counted into the last one.
const maxPending = 10_000

// Raise takes an alert about the log's entry with this receipt, which is zero if
// there is none. It does no I/O: a copy is stored moments later, with its ID, Time,
// Index and Count set.
func (o *Outbox) Raise(a *Alert, receipt audit.Receipt) {
	own := *a
	own.ID, own.Time, own.Count = "", o.store.Now(), 1
	own.trim()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.flood.admit(&own, receipt) {
		o.queue(raised{own, receipt})
	}
}

// queue is called with mu held.
func (o *Outbox) queue(alerts ...raised) {
	for _, r := range alerts {
		if len(o.pending) < maxPending {
			o.pending = append(o.pending, r)
		} else {
			o.pending[len(o.pending)-1].Count += r.Count
		}
		o.wake.Ring()
	}
}

func (o *Outbox) endWindow() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue(o.flood.ebb()...)
}

func (o *Outbox) endWindows(ctx context.Context) {
	for windows := time.Tick(window); ; o.endWindow() {
		select {
		case <-ctx.Done():
			return
		case <-windows:
		}
	}
}

// save stores the alerts that are pending.
func (o *Outbox) save(ctx context.Context) error {
	o.storing.Lock()
	defer o.storing.Unlock()
	o.mu.Lock()
	batch := o.pending
	o.pending = nil
	o.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	if slices.ContainsFunc(batch, func(r raised) bool { return r.receipt.Index() < 0 }) {
		_ = o.syncLog(ctx) // a log that has stopped is all the more reason to alert
	}
	for i := range batch {
		if r := &batch[i]; r.ID == "" {
			r.ID, r.Time, r.Index = rand.Text(), r.Time.UTC(), r.receipt.Index()
		}
	}
	err := o.store.Update(ctx, func(tx store.Tx) error { return add(tx, batch) })
	if err != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.pending = append(batch, o.pending...)
		return fmt.Errorf("storing alerts: %w", err)
	}
	return nil
}

// Recent returns up to limit alerts, newest first, of all processes. Those that
// a flood holds back appear when its minute ends.
func (o *Outbox) Recent(ctx context.Context, limit int) (all []Alert, err error) {
	if err := o.save(ctx); err != nil {
		return nil, err
	}
	err = o.store.View(ctx, func(r store.Reader) error {
		all, err = recent(r, limit)
		return err
	})
	return all, err
}

// lastCall is how long Close lets sinks take what is due.
const lastCall = 2 * time.Second

// Close stores all alerts, and gives the sinks up to two seconds for them. What
// they do not take stays in the store.
func (o *Outbox) Close() error {
	o.stop()
	o.writer.Wait()
	o.endWindow()
	err := o.save(context.Background())
	var closing sync.WaitGroup
	for _, c := range o.couriers {
		closing.Go(func() { c.close(lastCall) })
	}
	closing.Wait()
	return err
}
