package audit

import (
	"context"
	"crypto"
	"errors"
)

var errUnbuilt = errors.New("audit: not built yet")

// Options configure a Log.
type Options struct {
	Secret   []byte
	Signer   crypto.Signer
	Buffered bool
}

// A Log appends entries.
type Log struct{}

func Dir(dir string) Storage                                        { return nil }
func Memory() Storage                                               { return nil }
func Open(ctx context.Context, s Storage, o Options) (*Log, error) { return nil, errUnbuilt }
func (l *Log) Decide(d *Decision, c *Content) (Receipt, error)      { return Receipt{}, errUnbuilt }
func (l *Log) Outcome(o *Outcome, c *Content) error                 { return errUnbuilt }
func (l *Log) Event(e *Event, c *Content) (Receipt, error)          { return Receipt{}, errUnbuilt }
func (l *Log) Digest(data []byte) Digest                            { return Digest{} }
func (l *Log) Flush(ctx context.Context) error                      { return errUnbuilt }
func (l *Log) Err() error                                           { return errUnbuilt }
func (l *Log) Close() error                                         { return errUnbuilt }
