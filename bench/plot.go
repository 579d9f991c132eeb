package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A column is each contender's time for a decision among so many rules. Ours comes first.
type column struct {
	rules int
	times []figure
}

// plot adds a column to the plot.
func (b *bench) plot(rules int, times []figure) { b.columns = append(b.columns, column{rules, times}) }

// Each colour can be read on white and on near black.
var colours = []string{"#d9541e", grey, "#3580d6", "#238f58", "#9865d9", "#178a99", "#997d1a"}

const (
	plotLeft, plotRight, plotTop, plotBottom = 64.0, 480.0, 44.0, 304.0
	grey                                     = "#768390"
	labelHeight                              = 15.0
)

// drawPlot returns an SVG with a line for each contender, on logarithmic axes.
func drawPlot(columns []column) string {
	low, high := math.Inf(1), 0.0
	for _, c := range columns {
		for _, f := range c.times {
			low, high = min(low, f.value/1.3), max(high, f.value*1.3)
		}
	}
	first, last := columns[0], columns[len(columns)-1]
	x := func(rules int) float64 {
		return logScale(float64(rules), float64(first.rules), float64(last.rules), plotLeft, plotRight)
	}
	y := func(ns float64) float64 { return logScale(ns, low, high, plotBottom, plotTop) }

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="680" height="352" viewBox="0 0 680 352" font-family="system-ui, sans-serif" font-size="13" fill=%q>`, grey)
	add(`<text x="8" y="20" font-size="15" font-weight="600">Time of one decision (both scales logarithmic; lower is faster)</text>`)
	for tick := math.Pow(10, math.Ceil(math.Log10(low))); tick < high; tick *= 10 {
		add(`<path d="M%g %.1fH%g" stroke=%q opacity=".25"/>`, plotLeft, y(tick), plotRight, grey)
		add(`<text x="%g" y="%.1f" text-anchor="end">%s</text>`, plotLeft-10, y(tick)+4, nanoseconds(tick))
	}
	for _, c := range columns {
		add(`<text x="%.1f" y="%g" text-anchor="middle">%d rules</text>`, x(c.rules), plotBottom+26, c.rules)
	}

	// From the top down, so that a label can move below the one before it.
	labelY := 0.0
	for _, end := range slices.SortedFunc(slices.Values(last.times), func(a, b figure) int { return cmp.Compare(b.value, a.value) }) {
		i := slices.IndexFunc(last.times, func(f figure) bool { return f.name == end.name })
		colour, width, weight := colours[i%len(colours)], 1.5, 400
		if i == 0 {
			width, weight = 3, 700
		}
		add(`<g fill=%q>`, colour)
		var points []string
		for _, c := range columns {
			points = append(points, fmt.Sprintf("%.1f,%.1f", x(c.rules), y(c.times[i].value)))
			add(`<circle cx="%.1f" cy="%.1f" r="%g"/>`, x(c.rules), y(c.times[i].value), width+1.5)
		}
		labelY = max(y(end.value), labelY+labelHeight)
		add(`<polyline points=%q fill="none" stroke=%q stroke-width="%g"/>`, strings.Join(points, " "), colour, width)
		add(`<text x="%g" y="%.1f" font-weight="%d">%s, %s</text></g>`, plotRight+12, labelY+4, weight, end.name, end)
	}
	return svg.String() + "</svg>\n"
}

func logScale(v, low, high, from, to float64) float64 {
	return from + (to-from)*math.Log(v/low)/math.Log(high/low)
}
