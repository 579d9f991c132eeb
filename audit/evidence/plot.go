package evidence

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// The plotting area, in the units of its SVG.
const (
	plotLeft, plotTop     = 64.0, 8.0
	plotWidth, plotHeight = 620.0, 120.0
	barWidth              = 150.0
	sparkWidth, sparkTall = 128.0, 18.0
)

type plot struct {
	Boxes        []box
	Lines, Times []mark
	Step         string
	Verdicts     []verdict.Verdict
}

type box struct {
	X, Y, W, H float64
	Class      string
	Title      string
}

type mark struct {
	At   float64
	Text string
}

func newBox(x, y, w, h float64, class, title string) box {
	return box{tenth(x), tenth(y), tenth(w), tenth(h), class, title}
}

func tenth(v float64) float64 { return math.Round(v*10) / 10 }

// plot stacks the decisions with these verdicts along the axis.
func (c *Case) plot(shown []verdict.Verdict) plot {
	p := plot{Verdicts: shown, Step: span(c.Axis.Seconds)}
	var most int64
	for _, counts := range c.Trend {
		var sum int64
		for _, v := range shown {
			sum += *counts.of(v)
		}
		most = max(most, sum)
	}
	if most == 0 {
		return p
	}
	step := gridStep(most)
	top := (most + step - 1) / step * step
	for n := int64(0); n <= top; n += step {
		p.Lines = append(p.Lines, mark{tenth(plotTop + plotHeight*(1-float64(n)/float64(top))), number(n)})
	}
	slot := plotWidth / float64(len(c.Trend))
	width := min(0.8*slot, 48)
	for i, counts := range c.Trend {
		middle, y, when := plotLeft+slot*(float64(i)+0.5), plotTop+plotHeight, c.Axis.label(i)
		for _, v := range shown {
			if n := *counts.of(v); n > 0 {
				h := max(plotHeight*float64(n)/float64(top), 1)
				y -= h
				p.Boxes = append(p.Boxes, newBox(middle-width/2, y, width, h, v.String(), fmt.Sprint(when, ": ", number(n), " ", v)))
			}
		}
		if i%((len(c.Trend)+5)/6) == 0 {
			p.Times = append(p.Times, mark{tenth(middle), when})
		}
	}
	return p
}

// gridStep returns 1, 2 or 5 times a power of ten, of which four cover most.
func gridStep(most int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digit := range []int64{1, 2, 5} {
			if 4*digit*power >= most {
				return digit * power
			}
		}
	}
}

func (a Axis) label(step int) string {
	layout := time.DateOnly
	if a.Seconds < 60 {
		layout = time.TimeOnly
	} else if a.Seconds < 86400 {
		layout = "Jan 2 15:04"
	}
	return time.Unix(a.Start.Unix()+int64(step)*a.Seconds, 0).UTC().Format(layout)
}

// Step says in words how long a step is.
func (a Axis) Step() string { return span(a.Seconds) }

func span(seconds int64) string {
	switch {
	case seconds >= 86400:
		return plural(seconds/86400, "day")
	case seconds >= 3600:
		return plural(seconds/3600, "hour")
	case seconds >= 60:
		return plural(seconds/60, "minute")
	}
	return plural(seconds, "second")
}

// bars returns what draws a rule's decisions. The scale is logarithmic, since
// the default may decide a million calls and a rule that matters three.
func (c *Case) bars() func(*Rule) []box {
	most := int64(1)
	for _, r := range c.Rules {
		most = max(most, r.Decided.Total())
	}
	return func(r *Rule) (boxes []box) {
		total, x := float64(r.Decided.Total()), 0.0
		for _, v := range verdicts {
			if n := *r.Decided.of(v); n > 0 {
				w := barWidth * math.Log1p(total) / math.Log1p(float64(most)) * float64(n) / total
				boxes, x = append(boxes, newBox(x, 3, w, 12, v.String(), fmt.Sprint(number(n), " ", v))), x+w
			}
		}
		return boxes
	}
}

func spark(trend []int64) (boxes []box) {
	for i, n := range trend {
		if slot := sparkWidth / float64(len(trend)); n > 0 {
			h := max(sparkTall*float64(n)/float64(slices.Max(trend)), 1)
			boxes = append(boxes, newBox(slot*float64(i), sparkTall-h, 0.8*min(slot, 12), h, "trend", number(n)))
		}
	}
	return boxes
}
