package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// A figure is one measurement, of which less is better.
type figure struct {
	name  string
	value float64
	unit  unit
}

// A unit spells a value.
type unit func(float64) string

func nanoseconds(v float64) string { return scaled(v, "ns", "µs", "ms", "s") }
func byteCount(v float64) string   { return scaled(v, "B", "kB", "MB", "GB") }
func count(v float64) string       { return fmt.Sprintf("%.4g", v) }

// perSecond spells nanoseconds as a rate.
func perSecond(v float64) string { return fmt.Sprintf("%.0f/s", 1e9/v) }

func scaled(v float64, names ...string) string {
	for ; v >= 999.5 && len(names) > 1; names = names[1:] {
		v /= 1000
	}
	return fmt.Sprintf("%.3g %s", v, names[0])
}

func (f figure) String() string { return f.unit(f.value) }

func (f figure) in(u unit) figure { return figure{f.name, f.value, u} }

func best(figures []figure) figure {
	return slices.MinFunc(figures, func(a, b figure) int { return cmp.Compare(a.value, b.value) })
}

type row struct {
	what, ours, peer, ratio, target string
	met                             bool
}

// faster adds a row whose target is that the peer takes so many times as long.
func (b *bench) faster(what string, ours, peer figure, times float64) {
	ratio := peer.value / ours.value
	b.add(what, ours, peer, fmt.Sprintf("%.2f× as fast", ratio), fmt.Sprintf("≥ %g×", times), ratio >= times)
}

// within adds a row whose target is that ours costs at most so many times the peer's.
func (b *bench) within(what string, ours, peer figure, times float64) {
	ratio := ours.value / peer.value
	b.add(what, ours, peer, fmt.Sprintf("%.2f× the cost", ratio), fmt.Sprintf("≤ %.3g×", times), ratio <= times)
}

// atMost adds a row whose target is a limit, in the figure's unit.
func (b *bench) atMost(what string, ours figure, limit float64) {
	b.rows = append(b.rows, row{what: what, ours: ours.String(), target: "≤ " + ours.unit(limit), met: ours.value <= limit})
}

// beside adds a row without a target.
func (b *bench) beside(what string, ours, peer figure) {
	ratio := fmt.Sprintf("%.2f× as fast", peer.value/ours.value)
	if ours.value > peer.value {
		ratio = fmt.Sprintf("%.2f× the cost", ours.value/peer.value)
	}
	b.add(what, ours, peer, ratio, "", false)
}

const notMeasured = "not measured"

// skip adds a row for what this machine cannot measure.
func (b *bench) skip(what, why string) {
	b.rows = append(b.rows, row{what: what, ours: notMeasured, peer: why})
}

func (b *bench) add(what string, ours, peer figure, ratio, target string, met bool) {
	b.rows = append(b.rows, row{what, ours.String(), peer.name + ": " + peer.String(), ratio, target, met})
}

var heading = []string{"What", "Stilegate", "Peer", "Ratio", "Target", "Result"}

// cells ends with "met", with missed, or for a row without a target with nothing.
func (r row) cells(missed string) []string {
	result := ""
	if r.met {
		result = "met"
	} else if r.target != "" {
		result = missed
	}
	return []string{r.what, r.ours, r.peer, r.ratio, r.target, result}
}

func printTable(out io.Writer, rows []row) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(heading, "\t"))
	results := map[string]int{}
	for _, r := range rows {
		cells := r.cells("MISSED")
		fmt.Fprintln(w, strings.Join(cells, "\t"))
		results[cells[len(cells)-1]]++
	}
	fmt.Fprintf(w, "\n%d met, %d missed.\n", results["met"], results["MISSED"])
	return w.Flush()
}

const missedInMarkdown = "**missed**"

func markdownTable(rows []row) string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	table := line(heading) + line(slices.Repeat([]string{"---"}, len(heading)))
	for _, r := range rows {
		table += line(r.cells(missedInMarkdown))
	}
	return table
}
