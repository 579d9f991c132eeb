package evidence

import "time"

// An Axis divides a period into at most 32 equal steps, for the trends beside it.
type Axis struct {
	Start   time.Time `json:"start,omitzero"`
	Seconds int64     `json:"step_seconds"`
	Steps   int       `json:"steps"`
}

const mostSteps = 32

// coarser returns the next width of a step, in seconds. Each divides all later ones.
func coarser(width int64) int64 {
	for _, next := range [...]int64{1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400} {
		if next > width {
			return next
		}
	}
	return 2 * width
}

// stepOf rounds down, before 1970 too.
func stepOf(second, width int64) int64 {
	if second < 0 {
		second -= width - 1
	}
	return second / width
}

// A timeline counts events in steps that widen as the period grows, so that it
// needs no end to be known, and no order.
type timeline struct {
	first, last time.Time
	count       int64
	width       int64
	steps       map[int64]int64
}

func (t *timeline) add(at time.Time) {
	switch {
	case t.count == 0:
		t.first, t.last, t.width, t.steps = at, at, 1, map[int64]int64{}
	case at.After(t.last):
		t.last = at
	case at.Before(t.first):
		t.first = at
	}
	for t.axis().Steps > mostSteps {
		t.widen(coarser(t.width))
	}
	t.count++
	t.steps[stepOf(at.Unix(), t.width)]++
}

func (t *timeline) widen(width int64) {
	steps := make(map[int64]int64, len(t.steps))
	for step, n := range t.steps {
		steps[stepOf(step*t.width, width)] += n
	}
	t.width, t.steps = width, steps
}

func (t *timeline) axis() Axis {
	if t.width == 0 {
		return Axis{}
	}
	first := stepOf(t.first.Unix(), t.width)
	return Axis{time.Unix(first*t.width, 0).UTC(), t.width, int(stepOf(t.last.Unix(), t.width) - first + 1)}
}

// on returns the counts along the axis of a timeline that has all of t's events.
func (t *timeline) on(a Axis) []int64 {
	trend := make([]int64, a.Steps)
	for step, n := range t.steps {
		trend[(step*t.width-a.Start.Unix())/a.Seconds] += n
	}
	return trend
}
