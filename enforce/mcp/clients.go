package mcp

import (
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxClients = 1000

// clients are each caller's protocol sessions over HTTP, oldest first. Many
// clients leave without ending theirs.
type clients struct {
	mu     sync.Mutex
	byUser map[string][]*sdk.ServerSession
}

// admit notes a request's protocol session, and past the limit ends its caller's oldest.
func (c *clients) admit(req sdk.Request) {
	extra := req.GetExtra()
	if extra == nil || extra.TokenInfo == nil {
		return
	}
	user, client := extra.TokenInfo.UserID, req.GetSession().(*sdk.ServerSession)
	c.mu.Lock()
	defer c.mu.Unlock()
	if all := c.byUser[user]; len(all) >= maxClients {
		go all[0].Close() // it waits for that client's calls
		c.byUser[user] = slices.Delete(all, 0, 1)
	}
	c.byUser[user] = append(c.byUser[user], client)
	go func() {
		_ = client.Wait() // however it ends
		c.mu.Lock()
		defer c.mu.Unlock()
		c.byUser[user] = slices.DeleteFunc(c.byUser[user], func(other *sdk.ServerSession) bool { return other == client })
		if len(c.byUser[user]) == 0 {
			delete(c.byUser, user)
		}
	}()
}
