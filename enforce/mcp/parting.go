package mcp

import (
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/stilegate/stilegate/enforce/internal/bell"
)

// lastAnswers is how long a client whose input has ended still gets answers.
// Clients wait a few seconds for a server to exit before they signal it.
const lastAnswers = 3 * time.Second

// A parting lets a client that sends its requests and closes its end, as a pipe
// does, have their answers. The SDK would cancel them at once.
type parting struct {
	begin func() // gives up the calls that wait for a person

	mu      sync.Mutex
	owed    map[jsonrpc.ID]bool
	settled bell.Bell
}

func newParting(begin func()) *parting {
	return &parting{begin: begin, owed: map[jsonrpc.ID]bool{}, settled: bell.New()}
}

// note is shown each message from the client, and each that has been sent to it.
func (p *parting) note(message jsonrpc.Message, sent bool) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if r, ok := message.(*jsonrpc.Request); ok && !sent && r.IsCall() && r.Method != "subscriptions/listen" { // which never ends
		p.owed[r.ID] = true
	} else if r, ok := message.(*jsonrpc.Response); ok && sent {
		if delete(p.owed, r.ID); len(p.owed) == 0 {
			p.settled.Ring()
		}
	}
}

func (p *parting) owes() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.owed) > 0
}

func (p *parting) wait(closed <-chan struct{}) {
	if p == nil {
		return
	}
	p.begin()
	for timeout := time.After(lastAnswers); p.owes(); {
		select {
		case <-p.settled:
		case <-timeout:
			return
		case <-closed:
			return
		}
	}
}
