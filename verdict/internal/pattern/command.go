package pattern

import (
	"errors"
	"slices"
	"strings"
)

// A Command is a pattern for the leading words of a command.
type Command []word

func (Command) parse(text string) ([]Command, error) {
	if indexUnescaped(text, `'"|&;<>`) >= 0 {
		return nil, errors.New(`write the leading words of one command, as in "git status", and escape a space, quote or operator within a word with a backslash`)
	}
	var c Command
	for text = strings.TrimLeft(text, " "); text != ""; text = strings.TrimLeft(text, " ") {
		end := indexUnescaped(text, " ")
		if end < 0 {
			end = len(text)
		}
		w, err := parseWord(text[:end], false)
		if err != nil {
			return nil, err
		}
		c, text = append(c, w), text[end:]
	}
	return []Command{c}, nil
}

func (c Command) String() string {
	words := make([]string, len(c))
	for i, w := range c {
		words[i] = w.spell(wordSpecials)
	}
	return strings.Join(words, " ")
}

func (c Command) key() (string, bool) { return c[0].fixed() }
func (c Command) bare() bool          { return c[0].bare() }

func (c Command) stem() string { return stemOf(c, " ", word.lead) }

func (c Command) covers(d Command) bool {
	return len(c) <= len(d) && slices.EqualFunc(c, d[:len(c)], word.covers)
}

func (c Command) meet(d Command) []Command {
	if len(c) > len(d) {
		c, d = d, c
	}
	both := []Command{d}
	for i := range c {
		var next []Command
		for _, w := range c[i].meet(d[i]) {
			for _, head := range both {
				head = slices.Clone(head)
				head[i] = w
				next = append(next, head)
			}
		}
		both = next[:min(len(next), maxMeetSize)]
	}
	return both
}

// MatchCommand reports whether a pattern of l matches the leading words of a
// command. An argument that is no string matches no word.
func MatchCommand(l *List[Command], program string, args []any) bool {
	for c := range l.candidates(program) {
		if c.match(program, args) {
			return true
		}
	}
	return false
}

func (c Command) match(program string, args []any) bool {
	if len(args) < len(c)-1 || !c[0].match(program) {
		return false
	}
	for i := 1; i < len(c); i++ {
		if arg, known := args[i-1].(string); !known || !c[i].match(arg) {
			return false
		}
	}
	return true
}
