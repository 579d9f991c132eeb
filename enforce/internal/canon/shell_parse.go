package canon

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A dialect is the shell that runs a script. All are parsed as bash, and what
// the others would read differently is not trusted.
type dialect uint8

const (
	bash    dialect = iota
	posix           // sh, which may be dash or bash
	foreign         // ksh, zsh
	either          // a tool's own: written for bash, and perhaps run by dash
)

func (d dialect) expandsAsBash() bool { return d == bash || d == either }

// A script is source text that is being walked.
type script struct {
	source  string
	dialect dialect
	// Inside $(...), a here-document can also end at a line such as "EOF)".
	substituted bool
	// bash 5.2 prints the inside of $(...) and reads it again, and loses a
	// separator if that has a here-document and more than one pipeline.
	reprinted bool
	outermost bool
	mayExpand bool // whether the source has what expandsInBash looks for
}

// The parser takes a carriage return for white space, and a shell for a letter.
// So it is given this byte instead.
const carriageReturn = "\x01"

// runScript walks source as the current shell would run it.
func (w *walker) runScript(source string, d dialect, in *state) (ok, failed *state) {
	if strings.Contains(source, carriageReturn) || strings.IndexByte(source, 0) >= 0 {
		w.fail(errors.New("the command holds a control character (NUL or ^A)"))
	}
	return w.walkScript(script{source: strings.ReplaceAll(source, "\r", carriageReturn), dialect: d}, in)
}

func (w *walker) walkScript(s script, in *state) (ok, failed *state) {
	if w.bytes += len(s.source); len(s.source) > maxCommand || w.bytes > 4*maxCommand {
		w.fail(errTooLong)
	}
	if w.err != nil {
		return in, in
	}
	continued := strings.Contains(s.source, "\\\n")
	doubtful := hasDoubtfulHash(s.source, continued)
	syntax.KeepComments(doubtful)(w.parser)
	if continued && splitsToken(s.source) {
		w.opaque("a backslash at the end of a line splits an operator: join the lines")
	}
	w.reader = sourceReader{}
	w.reader.Reset(s.source)
	file, err := w.parser.Parse(&w.reader, "")
	if err != nil {
		w.fail(parseError(err, w.depth > 0))
		return in, in
	}
	if doubtful {
		w.checkComments(file, s.source)
	}
	s.mayExpand = continued || strings.Contains(s.source, "{") || strings.Contains(s.source, "$'")
	outer := w.script
	w.script, w.outermost = s, w.depth == 0 && w.bytes == len(s.source)
	ok, failed = w.stmts(file.Stmts, in)
	w.script = outer
	return ok, failed
}

// splitsToken reports whether a line is continued where the parser, unlike a
// shell, would not see one token, as in "$\" before "(".
func splitsToken(source string) bool {
	for {
		before, after, found := strings.Cut(source, "\\\n")
		if !found {
			return false
		}
		for strings.HasPrefix(after, "\\\n") {
			after = after[2:]
		}
		if before != "" && after != "" {
			last, next := before[len(before)-1], after[0]
			if last == '$' && next != ' ' || strings.IndexByte("<>(", last) >= 0 && strings.IndexByte("<>(&-", next) >= 0 {
				return true
			}
		}
		source = after
	}
}

// hasDoubtfulHash reports whether checkComments could find anything.
func hasDoubtfulHash(source string, continued bool) bool {
	for at := 0; ; at++ {
		n := strings.IndexByte(source[at:], '#')
		if at += n; n < 0 || continued || !beginsWord(source, at) {
			return n >= 0
		}
	}
}

func beginsWord(source string, at int) bool {
	return at == 0 || strings.IndexByte(" \t\n;&|(", source[at-1]) >= 0
}

// checkComments refuses the comments that the parser reads unlike a shell: it
// joins the line after one that ends in a backslash to the command before it,
// and sees some in the middle of a word.
func (w *walker) checkComments(file *syntax.File, source string) {
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if comment, ok := node.(*syntax.Comment); ok {
			at := min(int(comment.Hash.Offset()), len(source))
			line, _, _ := strings.Cut(source[at:], "\n")
			if strings.HasSuffix(line, `\`) || !beginsWord(source, at) || strings.HasSuffix(source[:at], "\\\n") {
				w.fail(fmt.Errorf("the comment on line %d needs a space before it, and no backslash at its end", comment.Hash.Line()))
			}
		}
		if depth++; depth > 4*maxDepth {
			w.fail(errTooDeep)
		}
		return w.err == nil
	})
}

// parseError keeps the position and drops the parser's text, which may quote the command.
func parseError(err error, nested bool) error {
	if errors.Is(err, errTooDeep) {
		return errTooDeep
	}
	what, cause := "the command", "it is not valid bash"
	if nested {
		what = "a script inside the command"
	}
	var bad syntax.ParseError
	if !errors.As(err, &bad) {
		return fmt.Errorf("%s does not parse: %s", what, cause)
	}
	switch {
	case strings.HasPrefix(bad.Text, "unclosed here-document"):
		cause = "a here-document is not closed"
	case strings.Contains(bad.Text, "without closing quote"):
		cause = "a quote is not closed"
	case bad.Incomplete:
		cause = "it ends too early"
	}
	return fmt.Errorf("%s does not parse at line %d, column %d: %s", what, bad.Pos.Line(), bad.Pos.Col(), cause)
}

// A sourceReader stops the parser, which has no limit of its own, before
// nesting exhausts the stack. The parser reads about a kilobyte at a time.
type sourceReader struct {
	strings.Reader
	reads int
}

func (r *sourceReader) Read(p []byte) (int, error) {
	const maxFrames = 16 * maxDepth
	var frame [1]uintptr
	if r.reads++; r.reads%4 == 0 && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return r.Reader.Read(p)
}

// text returns the source of a node.
func (s *script) text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.source))
	return s.source[min(int(node.Pos().Offset()), end):end]
}

// bashOnly notes syntax that another shell would read as something else.
func (w *walker) bashOnly() {
	if w.dialect != bash {
		w.opaque("it has syntax of bash's own, in which another shell would see other commands: put it inside bash -c")
	}
}

// misread notes text on which the parser and a shell may disagree.
func (w *walker) misread(what string) {
	w.fail(fmt.Errorf("shells disagree on how to read %s: write it more plainly", what))
}

// backquoted walks `...`. A shell finds its end first, whatever the quotes, and
// parses the inside after taking off one level of backslashes.
func (w *walker) backquoted(c *syntax.CmdSubst, quoted bool, in *state) {
	var inside strings.Builder
	i := int(c.Left.Offset()) + 1
	for ; i < len(w.source) && w.source[i] != '`'; i++ {
		if w.source[i] == '\\' && i+1 < len(w.source) {
			i++
			if next := w.source[i]; next == '\n' || next == '"' && (!quoted || w.inText > 0) {
				w.misread("a backslash between backquotes")
			} else if strings.IndexByte("$`\\\"", next) < 0 {
				inside.WriteByte('\\')
			}
		}
		inside.WriteByte(w.source[i])
	}
	if i != int(c.Right.Offset()) {
		w.misread("these backquotes")
	}
	inText := w.inText
	w.inText = 0
	w.walkScript(script{source: inside.String(), dialect: w.dialect}, in)
	w.inText = inText
}
