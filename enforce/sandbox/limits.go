package sandbox

import (
	"cmp"
	"fmt"
	"time"
)

// Limits cap a run as a whole. A zero field has its default.
//
// The kernel holds each process to CPU and Memory. Their sums over the run are
// sampled, so a run may pass them for some tens of milliseconds.
type Limits struct {
	Time      time.Duration // by the clock; 10 minutes
	CPU       time.Duration // 30 minutes
	Memory    int64         // bytes, and as many again in the private folders; 4 GiB
	Processes int           // at one time, threads included; 2,048
	Output    int64         // bytes, of both streams together; 64 MiB
}

func (l Limits) orDefaults() (Limits, error) {
	if l.Time < 0 || l.CPU < 0 || l.Memory < 0 || l.Processes < 0 || l.Output < 0 {
		return l, fmt.Errorf("sandbox: a limit is negative: %+v", l)
	}
	return Limits{
		Time:      cmp.Or(l.Time, 10*time.Minute),
		CPU:       cmp.Or(l.CPU, 30*time.Minute),
		Memory:    cmp.Or(l.Memory, 4<<30),
		Processes: cmp.Or(l.Processes, 2048),
		Output:    cmp.Or(l.Output, 64<<20),
	}, nil
}

// A LimitError says that a run was killed for passing one of its [Limits].
type LimitError struct {
	Limit string // "time", "CPU", "memory", "processes" or "output"
	Cap   string // with its unit
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("sandbox: the command was killed at its limit on %s (%s)", e.Limit, e.Cap)
}

func byteLimit(name string, n int64) *LimitError {
	return &LimitError{name, fmt.Sprint(n, " bytes")}
}
