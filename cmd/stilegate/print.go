package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// text makes agents' and users' words safe for a terminal: what does not print,
// or changes the direction of writing, is spelled as an escape.
func text(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

func complain(err error) {
	for line := range strings.Lines(withoutPasswords(err.Error())) {
		fmt.Fprintln(os.Stderr, "stilegate:", text(strings.TrimSuffix(line, "\n")))
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

var (
	coloured = isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""
	colours  = map[string]string{
		"allow": "32", "ok": "32", "conditional": "36", "escalate": "33", "warning": "33",
		"deny": "31", "error": "31", "failed": "31", "freeze": "1;31",
	}
)

// paint colours a verdict or a status, on a terminal only.
func paint(word string) string {
	if code := colours[word]; coloured && code != "" {
		return "\x1b[" + code + "m" + word + "\x1b[0m"
	}
	return word
}

func printJSON(v any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

// A table prints aligned columns. It holds a page of rows at a time, so that a
// long listing streams; columns only ever widen.
type table struct {
	rows   [][]string
	widths []int
}

const (
	tablePage = 1000
	widestPad = 48 // one long cell should not push every row apart
)

func newTable(heading ...string) *table {
	t := &table{widths: make([]int, len(heading))}
	t.rows = append(t.rows, heading)
	return t
}

func (t *table) row(cells ...string) error {
	for i := range cells {
		cells[i] = text(cells[i])
	}
	if t.rows = append(t.rows, cells); len(t.rows) < tablePage {
		return nil
	}
	return t.flush()
}

func (t *table) flush() error {
	for _, row := range t.rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(cell), widestPad))
		}
	}
	out := bufio.NewWriter(os.Stdout)
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(paint(cell))
			line.WriteString(strings.Repeat(" ", max(0, t.widths[i]-utf8.RuneCountInString(cell))+2))
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
	t.rows = t.rows[:0]
	return out.Flush()
}

// progress returns a function that shows how far long work has come, on a
// terminal only, and one that clears it away.
func progress(what string) (show func(done, total int64), hide func()) {
	if !isTerminal(os.Stderr) {
		return func(int64, int64) {}, func() {}
	}
	next := time.Now().Add(500 * time.Millisecond)
	show = func(done, total int64) {
		if now := time.Now(); now.After(next) && total > 0 {
			next = now.Add(100 * time.Millisecond)
			fmt.Fprintf(os.Stderr, "\r\x1b[K%s: %d%%", what, done*100/total)
		}
	}
	return show, func() { fmt.Fprint(os.Stderr, "\r\x1b[K") }
}

func plural(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
