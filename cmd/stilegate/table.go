package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
)

// A table prints aligned columns. It holds a page of rows at a time, so that a
// long listing streams; columns only ever widen.
type table struct {
	rows   [][]string
	widths []int
	out    *bufio.Writer // keeps its first error for flush
}

const (
	tablePage = 1000
	widestPad = 48 // one long cell should not push every row apart
)

func newTable(heading ...string) *table {
	return &table{[][]string{heading}, make([]int, len(heading)), bufio.NewWriter(os.Stdout)}
}

func (t *table) row(cells ...string) {
	for i := range cells {
		cells[i] = text(cells[i])
	}
	if t.rows = append(t.rows, cells); len(t.rows) >= tablePage {
		_ = t.flush()
	}
}

func (t *table) flush() error {
	for _, row := range t.rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(cell), widestPad))
		}
	}
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(paint(cell))
			line.WriteString(strings.Repeat(" ", max(0, t.widths[i]-utf8.RuneCountInString(cell))+2))
		}
		fmt.Fprintln(t.out, strings.TrimRight(line.String(), " "))
	}
	t.rows = t.rows[:0]
	return t.out.Flush()
}

// printRows prints a table with a row for each item.
func printRows[T any](items []T, cells func(T) []string, heading ...string) error {
	t := newTable(heading...)
	for _, item := range items {
		t.row(cells(item)...)
	}
	return t.flush()
}

// listing makes cmd list what it finds in the state, as a table or as JSON.
func listing[T any](cmd *cobra.Command, find func(context.Context, *enforce.Gate) ([]T, error), cells func(T) []string, heading ...string) *cobra.Command {
	var o options
	o.jsonFlag(cmd)
	cmd.Args = cobra.NoArgs
	return o.onState(cmd, func(ctx context.Context, gate *enforce.Gate, _ []string) error {
		all, err := find(ctx, gate)
		if err != nil {
			return err
		}
		return output(&o, append([]T{}, all...), func(all []T) error { return printRows(all, cells, heading...) })
	})
}
