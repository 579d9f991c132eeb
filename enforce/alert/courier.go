package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/store"
)

const (
	sendTimeout = 10 * time.Second
	// claimFor is how long others wait for a process that may have died in mid-send.
	claimFor              = 3 * sendTimeout
	firstRetry, lastRetry = time.Second, 5 * time.Minute
	// backlog is how far back a sink starts that the state has never seen.
	backlog = 24 * time.Hour
	// maxStuck bounds the goroutines that a sink which never returns can hold.
	maxStuck = 16
)

// A courier takes alerts from the store to one sink, one at a time.
type courier struct {
	store           store.Store
	sink            Sink
	cursor, tickets string // its keys
	sending         chan struct{}

	wake          bell.Bell
	closing, done chan struct{}
	abort         context.CancelFunc
}

func startCourier(s store.Store, sink Sink) *courier {
	name := url.PathEscape(sink.Name)
	ctx, abort := context.WithCancel(context.Background())
	c := &courier{
		store: s, sink: sink, cursor: cursorKeys + name, tickets: ticketKeys + name + "/", sending: make(chan struct{}, maxStuck),
		wake: bell.New(), closing: make(chan struct{}), done: make(chan struct{}), abort: abort,
	}
	go c.run(ctx)
	return c
}

// close lets the courier deliver what is due, for a while.
func (c *courier) close(patience time.Duration) {
	defer time.AfterFunc(patience, c.abort).Stop()
	close(c.closing)
	<-c.done
	c.abort()
}

func (c *courier) run(ctx context.Context) {
	defer close(c.done)
	defer c.store.Watch(countKey, func(string) { c.wake.Ring() })()
	defer c.store.Watch(c.tickets, func(string) { c.wake.Ring() })()
	for {
		pause, err := c.round(ctx)
		if err != nil {
			pause = firstRetry
		}
		select {
		case <-c.closing:
			_, _ = c.round(ctx) // what fails stays for the next process
			return
		case <-c.wake:
		case <-time.After(pause):
		}
	}
}

// round tries each alert that is due, and returns the time until the next is.
func (c *courier) round(ctx context.Context) (pause time.Duration, err error) {
	if err := c.issue(ctx); err != nil {
		return 0, err
	}
	var due []*ticket
	err = c.store.View(ctx, func(r store.Reader) error {
		due, pause = nil, lastRetry
		return scanTickets(r, c.tickets, func(t *ticket) {
			if pause = min(pause, t.Due.Sub(c.store.Now())); !t.Due.After(c.store.Now()) {
				due = append(due, t)
			}
		})
	})
	// New alerts go first, and a failure ends the round, so that an alert which
	// the sink cannot take holds up no other for long.
	slices.SortStableFunc(due, func(a, b *ticket) int { return cmp.Compare(a.Tries, b.Tries) })
	for _, t := range due {
		if err != nil {
			break
		}
		err = c.deliver(ctx, numbered(c.tickets, t.Number))
	}
	if errors.Is(err, errNotTaken) {
		err = nil
	}
	return pause, err
}

// issue makes tickets for the alerts that are new to the sink.
func (c *courier) issue(ctx context.Context) error {
	var cursor *int64 // nil if the state has never seen the sink
	var last int64
	read := func(r store.Reader) (err error) {
		if cursor, err = load[int64](r, c.cursor); err == nil {
			last, err = loadNumber(r, countKey)
		}
		return err
	}
	if err := c.store.View(ctx, read); err != nil || cursor != nil && *cursor >= last {
		return err
	}
	return c.store.Update(ctx, func(tx store.Tx) error {
		err := read(tx)
		for n := max(*cmp.Or(cursor, new(int64)), last-keepMost) + 1; err == nil && n <= last; n++ {
			var a *Alert
			if a, err = load[Alert](tx, numbered(alertKeys, n)); a != nil && (cursor != nil || c.store.Now().Sub(a.Time) < backlog) {
				err = save(tx, numbered(c.tickets, n), keepFor, ticket{Sink: c.sink.Name, Number: n})
			}
		}
		return errors.Join(err, save(tx, c.cursor, 0, last))
	})
}

var errNotTaken = errors.New("the sink did not take the alert")

// deliver claims a ticket, unless another process has, and sends its alert.
func (c *courier) deliver(ctx context.Context, key string) error {
	var t *ticket
	var a *Alert
	err := c.store.Update(ctx, func(tx store.Tx) (err error) {
		a = nil
		if t, err = load[ticket](tx, key); t == nil || t.Due.After(c.store.Now()) {
			return err
		}
		if a, err = load[Alert](tx, numbered(alertKeys, t.Number)); a == nil {
			return errors.Join(err, tx.Delete(key))
		}
		t.Due = c.store.Now().Add(claimFor)
		return save(tx, key, keepFor, t)
	})
	if a == nil || err != nil {
		return err
	}
	failure := c.send(ctx, *a)
	if failure != nil {
		t.Due, t.Error = c.store.Now().Add(min(firstRetry<<min(t.Tries, 16), lastRetry)), cut(failure.Error(), maxName)
		t.Tries++
		failure = errNotTaken
	}
	return cmp.Or(c.store.Update(context.WithoutCancel(ctx), func(tx store.Tx) error {
		if failure == nil {
			return tx.Delete(key)
		}
		return save(tx, key, keepFor, t)
	}), failure)
}

// send calls the sink, and outlives one that panics or never returns.
func (c *courier) send(ctx context.Context, a Alert) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	select {
	case c.sending <- struct{}{}:
	default:
		return errors.New("the sink has not returned from earlier alerts")
	}
	result := make(chan error, 1)
	go func() {
		err := errors.New("the sink ended its goroutine")
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the sink panicked: %v", p)
			}
			<-c.sending
			result <- err
		}()
		err = c.sink.Send(ctx, a)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return errors.New("the sink did not answer in time")
	}
}
