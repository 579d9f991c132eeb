package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/stilegate/stilegate/enforce/internal/bell"
)

const (
	// startTimeout lets a package runner fetch a server on its first start.
	startTimeout = 2 * time.Minute
	minPause     = 100 * time.Millisecond
	maxPause     = 30 * time.Second
)

var errLate = errors.New("it did not answer within two minutes")

// An upstream is a server that the gateway keeps a link to.
type upstream struct {
	Server
	gateway *Gateway
	prefix  string
	locale  locale

	first    *attempt
	current  atomic.Pointer[attempt] // the live one, or the next
	needed   bell.Bell               // cuts a pause short
	stale    bell.Bell               // asks for the outdated lists to be read again
	outdated atomic.Int32

	reading    sync.Mutex
	refreshing singleflight.Group
	offer      atomic.Pointer[offer]
	warned     sync.Map // the warnings that have been given
	awaited    sync.Map // the ids of held changes that are being watched
	subscribed sync.Map // URIs, to ask for again after a restart

	subscriptions atomic.Int32 // how many of them
}

// An attempt is one try at a link.
type attempt struct {
	done chan struct{}
	link *link
	err  error
}

func newAttempt() *attempt { return &attempt{done: make(chan struct{})} }

func (a *attempt) wait(ctx context.Context) (*link, error) {
	select {
	case <-a.done:
		return a.link, a.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func newUpstream(g *Gateway, s Server, prefix string) *upstream {
	u := &upstream{Server: s, gateway: g, prefix: prefix, locale: localeOf(&s), first: newAttempt(), needed: bell.New(), stale: bell.New()}
	u.current.Store(u.first)
	u.offer.Store(new(offer))
	return u
}

func (u *upstream) changed(which lists) {
	u.outdated.Or(int32(which))
	u.stale.Ring()
}

// live returns the link, or nil while there is none.
func (u *upstream) live() *link {
	a := u.current.Load()
	select {
	case <-a.done:
		return a.link
	default:
		return nil
	}
}

// reach returns the link, after one more try if there is none.
func (u *upstream) reach(ctx context.Context) (*link, error) {
	if l := u.live(); l != nil {
		return l, nil
	}
	next := u.current.Load()
	u.needed.Ring()
	return next.wait(ctx)
}

// keepUp connects, and connects again whenever the link ends.
func (u *upstream) keepUp() {
	alive := u.gateway.alive
	for pause := minPause; alive.Err() == nil; pause = min(2*pause, maxPause) {
		a, began := u.current.Load(), time.Now()
		if a.link, a.err = u.connect(alive); a.err != nil {
			u.current.Store(newAttempt())
		}
		if close(a.done); a.err == nil {
			u.attend(alive, a.link)
		}
		if time.Since(began) > maxPause {
			pause = minPause
		}
		sleep(alive, minPause, nil)
		sleep(alive, pause-minPause, u.needed)
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
	}
}

// attend follows a link's list changes until it ends.
func (u *upstream) attend(alive context.Context, l *link) {
	defer close(l.retired)
	defer u.current.Store(newAttempt())
	ended := make(chan error, 1)
	go func() { ended <- l.Wait() }()
	for {
		select {
		case <-u.stale:
			which := lists(u.outdated.Swap(0))
			u.refresh(alive, l, which)
			u.gateway.announce(which)
			sleep(alive, minPause/4, nil) // a server may announce a change whenever it is asked for a list
		case err := <-ended:
			u.gateway.log.Warn("an MCP server has stopped, and will be started again", "server", u.Name, "error", withoutURL(err))
			return
		case <-alive.Done():
			_ = l.Close() // how it exits no longer matters
			return
		}
	}
}

func (u *upstream) connect(alive context.Context) (l *link, err error) {
	// The SDK's older HTTP transport lives no longer than the context that it connects under.
	ctx, cancel := context.WithCancelCause(alive)
	defer time.AfterFunc(startTimeout, func() { cancel(errLate) }).Stop()
	defer func() {
		if err != nil && errors.Is(context.Cause(ctx), errLate) { // the SDK says only that it was cancelled
			err = errLate
		}
	}()
	l = &link{upstream: u, retired: make(chan struct{}), flights: map[string]*flight{}}
	l.ClientSession, err = l.client().Connect(ctx, u.transport(l.overhear), nil)
	if err != nil && ctx.Err() == nil { // some servers exit unless their first message is the earlier handshake
		l.ClientSession, err = l.client().Connect(ctx, u.transport(l.overhear), &sdk.ClientSessionOptions{ProtocolVersion: lastWithSessions})
	}
	if err != nil {
		cancel(err)
		if u.Command != "" && (errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) || errors.Is(err, io.EOF) || errors.Is(err, sdk.ErrConnectionClosed)) {
			err = fmt.Errorf("it stopped before it had answered as an MCP server: check its command, and the variables that it needs (%w)", err)
		}
		return nil, withoutURL(err)
	}
	go func() { cancel(l.Wait()) }()
	if err = u.read(ctx, l, everything); err != nil {
		_ = l.Close() // the first error is the cause
		return nil, withoutURL(err)
	}
	l.askForLogs(ctx)
	for uri := range u.subscribed.Range {
		_ = l.Subscribe(ctx, &sdk.SubscribeParams{URI: uri.(string)}) // the resource may be gone
	}
	return l, nil
}

// withoutURL drops a request's address from its error, since it may hold a key.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
