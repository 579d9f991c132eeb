package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each group checks that its contenders give the same answers.
func TestContendersAgree(t *testing.T) {
	s := settings{turn: time.Millisecond, rounds: 1, small: true, calls: generatedCalls()}
	for _, g := range groups {
		t.Run(g.name, func(t *testing.T) {
			found, err := s.measure(t.Context(), g)
			require.NoError(t, err)
			require.NotEmpty(t, found.rows)
			for _, r := range found.rows {
				if r.ours == notMeasured {
					require.Empty(t, os.Getenv("CI"), "%s: %s", r.what, r.peer)
					t.Skip(r.peer)
				}
			}
		})
	}
}

func TestDisagreementFailsTheGroup(t *testing.T) {
	w := newWorkload(10)
	hand := w.byHand()
	_, err := settings{}.measure(t.Context(), group{"g", func(*bench) {
		agree(variety, hand, engine{"lax", func(i int) bool { return hand.denies(i) && i < variety/2 }})
	}})
	assert.ErrorContains(t, err, "whether lax denies call")
}

func TestTable(t *testing.T) {
	var b bench
	ours, peer := figure{"", 500, nanoseconds}, figure{"slow", 2000, nanoseconds}
	b.faster("a", ours, peer, 4)
	b.faster("b", ours, peer, 5)
	b.within("c", ours, peer, 0.2)
	b.atMost("d", ours, 1000)
	b.beside("e", peer, peer)
	assert.Equal(t, `| What | Stilegate | Peer | Ratio | Target | Result |
| --- | --- | --- | --- | --- | --- |
| a | 500 ns | slow: 2 µs | 4.00× as fast | ≥ 4× | met |
| b | 500 ns | slow: 2 µs | 4.00× as fast | ≥ 5× | **missed** |
| c | 500 ns | slow: 2 µs | 0.25× the cost | ≤ 0.2× | **missed** |
| d | 500 ns |  |  | ≤ 1 µs | met |
| e | 2 µs | slow: 2 µs | 1.00× as fast |  |  |
`, markdownTable(b.rows))
	var out strings.Builder
	require.NoError(t, printTable(&out, b.rows))
	assert.Contains(t, out.String(), "2 met, 2 missed.")
}

func TestRefreshingThePage(t *testing.T) {
	docs := t.TempDir()
	page := filepath.Join(docs, "performance.md")
	const other = "\n<!-- bench: b c -->\n\n| kept | met |\n"
	require.NoError(t, os.WriteFile(page, []byte("0 of the 9 targets\n<!-- bench: a -->\n\n| old | met |\n"+other), 0o600))
	var b bench
	b.atMost("new", figure{"", 500, nanoseconds}, 100)
	for _, rules := range []int{100, 1000} {
		b.plot(rules, []figure{{"ours", 100, nanoseconds}, {"peer", 10 * float64(rules), nanoseconds}})
	}
	require.ErrorContains(t, refreshPage(docs, map[string]findings{"a": b.findings, "b": {}}), "no table there has b")
	require.NoError(t, refreshPage(docs, map[string]findings{"a": b.findings}))
	assert.Equal(t, "1 of the 2 targets\n<!-- bench: a -->\n\n"+markdownTable(b.rows)+other, string(must(os.ReadFile(page))))
	var plot struct {
		Labels []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(must(os.ReadFile(filepath.Join(docs, "decision.svg"))), &plot))
	assert.Equal(t, []string{"peer, 10 µs", "ours, 100 ns"}, plot.Labels)
}

func TestReadCalls(t *testing.T) {
	dir := t.TempDir()
	_, err := readCalls(dir)
	assert.ErrorContains(t, err, "holds no .jsonl file")

	path := filepath.Join(dir, "Calls.JSONL")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff{\"tool\":\"a\",\"args\":{\"n\":1}}\r\n\r\n{\"tool\":\"b\"}"), 0o600))
	calls, err := readCalls(dir)
	require.NoError(t, err)
	assert.Equal(t, []call{{"a", map[string]any{"n": 1.0}}, {Tool: "b"}}, calls)

	require.NoError(t, os.WriteFile(path, []byte("\n{}"), 0o600))
	_, err = readCalls(dir)
	assert.ErrorContains(t, err, `Calls.JSONL:2: the line has no "tool"`)
}
