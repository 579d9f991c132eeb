package session

import (
	"bytes"
	"slices"

	"github.com/stilegate/stilegate/taint"
)

// A state is all of a session but its counts. It is immutable.
type state struct {
	labels []string // sorted
	index  taint.Index
	record []byte
	memory

	// The last moments at which it lost a label, and at which labels were read from the store.
	releasedAt, readAt uint64
}

// A change is one step from a state to the next.
type change struct {
	labels  []string
	index   taint.Index
	values  []value
	record  *[]byte
	release *string

	// Values that were stored after known are newer than the change's, and stand.
	// It is nil for a change that is being made now.
	known *head
	// inherited says that the values never replace the session's own.
	inherited bool
}

// A plan is the outcome of changes, with what is needed to store it.
type plan struct {
	*state
	added    taint.Index
	released []string
}

// adds reports whether c adds to what the session knows. Such a change takes
// effect at once, and the others only when they are stored.
func (c *change) adds() bool { return len(c.labels) > 0 || len(c.values) > 0 }

// after returns the outcome of changes to r. Its state is r's own if they change nothing.
func (r revision) after(changes []change) plan {
	p := plan{state: r.state}
	for _, c := range changes {
		p.apply(r.current(c))
	}
	return p
}

// current leaves out of a late change what has since been released or replaced.
func (r revision) current(c change) change {
	if c.known == nil {
		return c
	}
	for _, l := range r.head.Labels {
		if l.Releases > c.known.label(l.Name).Releases {
			c.labels, c.index = without(c.labels, l.Name), c.index.Drop(l.Name)
		}
	}
	newer := map[valueKey]bool{}
	for _, v := range r.state.values {
		newer[v.valueKey] = v.serial > c.known.LastValue
	}
	c.values = slices.DeleteFunc(slices.Clone(c.values), func(v value) bool { return newer[v.valueKey] })
	return c
}

func (p *plan) apply(c change) {
	next, changed := *p.state, false
	for _, label := range c.labels {
		if i, ok := slices.BinarySearch(next.labels, label); !ok {
			next.labels, changed = slices.Insert(slices.Clip(next.labels), i, label), true
		}
	}
	if added := c.index.Minus(next.index); !added.Empty() {
		next.index, p.added, changed = next.index.Merge(added), p.added.Merge(added), true
	}
	if next.remember(c.values, c.inherited) {
		changed = true
	}
	if c.record != nil && !bytes.Equal(*c.record, next.record) {
		next.record, changed = *c.record, true
	}
	if c.release != nil && slices.Contains(next.labels, *c.release) {
		label := *c.release
		next.labels, next.index, changed = without(next.labels, label), next.index.Drop(label), true
		next.releasedAt = moments.Add(1)
		p.added, p.released = p.added.Drop(label), append(p.released, label)
	}
	if changed {
		p.state = new(next)
	}
}

func without(labels []string, label string) []string {
	return slices.DeleteFunc(slices.Clone(labels), func(l string) bool { return l == label })
}
