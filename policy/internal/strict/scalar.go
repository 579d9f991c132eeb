package strict

import (
	"encoding"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// Source returns a scalar as it is written, so null is "null". It reports
// false if the value is absent, or blank or no scalar, which is a mistake.
func (n Node) Source() (string, bool) {
	switch {
	case n.y == nil:
	case n.y.Style&yaml.TaggedStyle != 0 && n.y.Tag != "!!str": // already reported
	case n.y.Kind != yaml.ScalarNode:
		n.Fail(fmt.Sprintf("%s must be a single value", n.label()), quoteFix)
	case n.bareTag():
		n.Fail(tagMessage, tagFix)
	case strings.TrimSpace(n.y.Value) == "":
		n.Fail(fmt.Sprintf("%s is empty", n.label()), "give it a value, or remove it")
	default:
		return n.y.Value, true
	}
	return "", false
}

// bareTag reports whether a lone ! stands before the value, as in
// `when: ! args.ok`. The parser drops it without a trace.
func (n Node) bareTag() bool {
	if n.y.Anchor == "" || len(n.doc.bareTags) == 0 {
		return n.doc.bareTags[[2]int{n.y.Line, n.y.Column}]
	}
	start := n.doc.offset(n.y.Line, n.y.Column)
	head, _, _ := strings.Cut(n.doc.Text[start:n.doc.contentStart(n.y)], "#")
	return slices.Contains(strings.Fields(head), "!")
}

// Text returns a scalar without the white space around it.
func (n Node) Text() string {
	text, ok := n.Source()
	if ok && isNull(n.y) {
		n.Fail(fmt.Sprintf("%s is null", n.label()), "give it a value, or remove it")
		return ""
	}
	return strings.TrimSpace(text)
}

// Exact returns a scalar with its white space. It may be empty.
func (n Node) Exact() string {
	if n.Empty() || n.y.Kind == yaml.ScalarNode && strings.TrimSpace(n.y.Value) == "" {
		return ""
	}
	text, _ := n.Source()
	return text
}

// Texts returns a list of scalars.
func (n Node) Texts() []string {
	var texts []string
	for _, item := range n.List() {
		if text := item.Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// OneOf returns which of the lower-case words the value is, in any letter case.
func (n Node) OneOf(words ...string) string {
	text := n.Text()
	if word := strings.ToLower(text); text == "" || slices.Contains(words, word) {
		return word
	}
	n.Fail(fmt.Sprintf("%s cannot be %q", n.label(), text), n.Suggest(text, words, "use one of "+strings.Join(words, ", ")))
	return ""
}

// Enum reads one of the words into v, and reports whether it did.
func (n Node) Enum(v encoding.TextUnmarshaler, words ...string) bool {
	word := n.OneOf(words...)
	return word != "" && v.UnmarshalText([]byte(word)) == nil
}

// Truth returns the value of true, false, yes or no, in any letter case.
func (n Node) Truth() (value, ok bool) {
	if n.y == nil {
		return false, false
	}
	word := strings.ToLower(n.y.Value)
	value = word == "true" || word == "yes"
	return value, (value || word == "false" || word == "no") && !n.bareTag()
}

// Bool is Truth for a value that can be nothing else.
func (n Node) Bool() bool {
	value, ok := n.Truth()
	if !ok {
		n.Fail(fmt.Sprintf("%s must be true or false", n.label()), "")
	}
	return value
}

// Int returns a whole number from least to most.
func (n Node) Int(least, most int) int {
	text := n.Decimal()
	if text == "" {
		return 0
	}
	i, err := strconv.Atoi(text)
	if err != nil || i < least || i > most {
		n.Fail(fmt.Sprintf("%s must be a whole number from %d to %d", n.label(), least, most), "")
		return 0
	}
	return i
}

const maxDecimal = 800 // characters

var decimal = regexp.MustCompile(`^[-+]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d{1,3})?$`)

// Decimal returns a number exactly, in plain digits with an optional sign and
// point, or "" if there is none.
func (n Node) Decimal() string {
	text := n.Text()
	if text == "" {
		return ""
	}
	if len(text) <= maxDecimal && decimal.MatchString(text) {
		if r, ok := new(big.Rat).SetString(strings.ReplaceAll(text, "_", "")); ok {
			places, _ := r.FloatPrec()
			return r.FloatString(places)
		}
	}
	n.Fail(fmt.Sprintf("%s must be a number, not %q", n.label(), text), "write digits and at most one point, with no commas or unit, as in 1500.25")
	return ""
}

var (
	durationPart = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([a-zµ]+) *`)
	longUnits    = map[string]time.Duration{"d": 24, "w": 7 * 24}
)

// Duration returns a positive length of time, such as 90s, 1h30m, 7d or 2w.
func (n Node) Duration() time.Duration {
	text := n.Text()
	if text == "" {
		return 0
	}
	total, ok := parseDuration(text)
	if !ok || total <= 0 {
		n.Fail(fmt.Sprintf("%s must be a length of time above zero, not %q", n.label(), text), "write a number and one of ms, s, m, h, d or w, as in 24h")
		return 0
	}
	return total
}

func parseDuration(text string) (total time.Duration, ok bool) {
	if strings.Contains(text, "M") { // minutes or months
		return 0, false
	}
	for text = strings.ToLower(text); text != ""; {
		m := durationPart.FindStringSubmatch(text)
		if m == nil {
			return 0, false
		}
		unit, times := m[2], time.Duration(1)
		if hours, long := longUnits[unit]; long {
			unit, times = "h", hours
		}
		d, err := time.ParseDuration(m[1] + unit)
		if err != nil || d > (math.MaxInt64-total)/times {
			return 0, false
		}
		total, text = total+d*times, text[len(m[0]):]
	}
	return total, true
}
