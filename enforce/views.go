package enforce

import (
	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
)

// Store returns the gate's state, with its values encrypted, for a part that is
// built on the gate and keeps keys under a prefix of its own. Do not close it.
func (g *Gate) Store() store.Store { return g.store }

// Log returns the gate's log, to read it or add events. Do not close it.
func (g *Gate) Log() *audit.Log { return g.log.Log }
