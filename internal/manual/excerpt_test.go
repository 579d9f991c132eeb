package manual_test

import (
	"go/scanner"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// quotable is the code that pages may quote, all of which tests run. A snippet
// that needs another project's library is in a module that has it.
var quotable = []string{"internal/manual/go_*_test.go", "*/*/manual_test.go", "examples/*/*.go"}

var (
	assertion = regexp.MustCompile(`(?m)^\s*(require|assert)\..*\)$`)
	omission  = regexp.MustCompile(`(?m)^\s*(//.*)?$|…`)
)

// tokens spells Go code without its layout and comments.
func tokens(code string) string {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
	var out strings.Builder
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		if !kind.IsLiteral() {
			text = kind.String()
		}
		if kind != token.SEMICOLON {
			out.WriteString(" " + text + " ")
		}
	}
	return out.String()
}

// quotes tells whether a snippet is an excerpt of source. It may leave out
// one-line assertions anywhere, and other code where it has an empty line,
// a line of comment or an ellipsis. Of the imports it may show any.
func quotes(snippet, source string) bool {
	if imports, rest, ok := strings.Cut(snippet, "\n)\n"); ok && strings.HasPrefix(imports, "import (") {
		snippet = strings.ReplaceAll(imports, "\n", "\n\n") + "\n\n" + rest
	}
	source = tokens(assertion.ReplaceAllString(source, ""))
	for _, piece := range omission.Split(snippet, -1) {
		var found bool
		if _, source, found = strings.Cut(source, tokens(piece)); !found {
			return false
		}
	}
	return true
}

func TestGoSnippetsAreExcerptsOfCodeThatRuns(t *testing.T) {
	var sources []string
	for _, pattern := range quotable {
		files, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files, pattern)
		for _, file := range files {
			sources = append(sources, read(t, file))
		}
	}
	for _, page := range pages(t) {
		for _, b := range blocks(t, page) {
			if b.language == "go" && !slices.ContainsFunc(sources, func(source string) bool { return quotes(b.text, source) }) {
				t.Errorf("%s is no excerpt of %s:\n%s", b.place, strings.Join(quotable, " or "), b.text)
			}
		}
	}
}

func TestWhatCountsAsAnExcerpt(t *testing.T) {
	const source = "import (\n\t\"a\"\n\t\"b\"\n\t\"c\"\n)\nx, err := f(1)\nrequire.NoError(t, err)\ng(x)\nh(x)\nif ok { i(x) }\n"
	for snippet, want := range map[string]bool{
		"x, err := f( 1 ) // why\ng(x)\n":         true,
		"x, err := f(1)\n\nh(x)\n":                true,
		"import (\n\t\"a\"\n\t\"c\"\n)\n\ng(x)\n": true,
		"if ok { … }\n":                           true,
		"import (\n\t\"d\"\n)\n\ng(x)\n":          false,
		"x, err := f(1)\nh(x)\n":                  false,
		"h(x)\n\ng(x)\n":                          false,
		"x, err := f(2)\n":                        false,
		"rr := f(1)\n":                            false,
	} {
		assert.Equal(t, want, quotes(snippet, source), snippet)
	}
}
