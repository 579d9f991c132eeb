package verdict

import (
	"fmt"
	"time"
)

// Frozen stops a session, a task, an agent, a role or the fleet, and all that
// they handed work to, until a person lifts it.
type Frozen struct {
	Extent Extent    `json:"extent"`
	Name   string    `json:"name,omitempty"` // of the session, task, agent or role
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by,omitempty"` // a rule, a person or a watchdog
	Time   time.Time `json:"time"`
}

// String says whom the freeze covers, such as `agent "robot-7"`.
func (f Frozen) String() string {
	if f.Extent == PerFleet {
		return "the fleet"
	}
	return fmt.Sprintf("%s %q", f.Extent, f.Name)
}
