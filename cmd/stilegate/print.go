package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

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

func plural[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

// output prints a command's answer: as JSON with --json, and otherwise by plain.
func output[T any](o *options, answer T, plain func(T) error) error {
	if o.json {
		return printJSON(answer)
	}
	return plain(answer)
}

// jsonLines returns an encoder of one value a line, and its buffer.
func jsonLines() (*json.Encoder, *bufio.Writer) {
	out := bufio.NewWriter(os.Stdout)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	return lines, out
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

func excerpt(raw []byte) string {
	const most = 100
	var compact bytes.Buffer
	if json.Compact(&compact, raw) == nil {
		raw = compact.Bytes()
	}
	if short := fmt.Sprintf("%.*s", most, raw); len(short) < len(raw) {
		return short + "…"
	}
	return string(raw)
}
