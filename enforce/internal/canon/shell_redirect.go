package canon

import (
	"cmp"
	"net"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/stilegate/stilegate/verdict"
)

// redirects notes a statement's file actions. It returns the text that the
// statement gets as its input, if that is a here-document.
func (w *walker) redirects(s *syntax.Stmt, in *state) (stdin *word) {
	for _, r := range s.Redirs {
		fd := ""
		if r.N != nil {
			fd = strings.TrimLeft(r.N.Value, "0")
			if name, named := strings.CutPrefix(fd, "{"); named {
				w.assignInPassing(assignment{name: strings.TrimSuffix(name, "}"), value: word{shape: single}, number: true})
			}
			if len(r.N.Value) > 1 {
				w.bashOnly() // to dash it is a word
			}
		}
		input := w.redirect(s, r, fd, in)
		if reads := r.Op.String()[0] == '<'; fd == "" && (reads || r.N != nil) {
			stdin = input
		} else if reads && (fd == "1" || fd == "2") {
			w.crossed = true
		}
	}
	return stdin
}

func (w *walker) redirect(s *syntax.Stmt, r *syntax.Redirect, fd string, in *state) (input *word) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		return w.hereDocument(r, in)
	}
	target := w.word(r.Word, in)
	if hasBraces(r.Word) {
		target.shape = split
	}
	switch r.Op {
	case syntax.WordHdoc:
		return new(target)
	case syntax.RdrIn:
		w.open(verdict.FileRead, target, in)
	case syntax.RdrInOut:
		w.open(verdict.FileRead, target, in)
		w.open(verdict.FileWrite, target, in)
	case syntax.DplIn, syntax.DplOut:
		from := strings.TrimSuffix(target.text, "-")
		if target.known() && (digitsOnly(from) || target.text == "-") {
			w.crossed = w.crossed || from != "" && from != "1" && from != "2" && (fd == "" || fd == "1" || fd == "2")
			break
		}
		if !target.known() || !ordinary(target.text) || strings.ContainsAny(target.text, `'"<>`) {
			w.opaque("bash expands the word after >& twice: use > and 2>&1")
		}
		w.open(verdict.FileWrite, target, in)
	case syntax.RdrAll, syntax.AppAll:
		// To dash "&>" ends the command, and what follows is another.
		if call, ok := s.Cmd.(*syntax.CallExpr); ok && call.End().After(r.OpPos) {
			w.bashOnly()
		} else if w.dialect != bash && ok && len(call.Args) > 0 && builtins[call.Args[0].Lit()] > listed {
			w.bashOnly()
		}
		fallthrough
	default:
		w.open(verdict.FileWrite, target, in)
	}
	return nil
}

// open notes that the shell opens a file.
func (w *walker) open(tool string, target word, in *state) {
	if !target.known() {
		if _, pipe := target.node.Parts[0].(*syntax.ProcSubst); !pipe || len(target.node.Parts) > 1 {
			w.call.operands = append(w.call.operands, operand{[]word{target}, in.dirs})
			w.add(Step{Tool: tool, Why: "the file of a redirection cannot be known: spell it out"})
		}
		return
	}
	switch target.text {
	case "/dev/null":
		return
	case "/dev/stdin", "/dev/fd/0", "/dev/zero", "/dev/urandom":
		if tool == verdict.FileRead {
			return
		}
	case "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2":
		if tool == verdict.FileWrite {
			w.reopens = true
			return
		}
	}
	if strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/") {
		host, port, _ := strings.Cut(target.text[len("/dev/tcp/"):], "/")
		step, err := requestStep(map[string]any{"method": "CONNECT", "url": "http://" + net.JoinHostPort(host, port)})
		if !digitsOnly(port) || strings.ContainsAny(host, "@#?") {
			err = errHost
		}
		w.fail(err)
		w.add(step)
	}
	for i, dir := range in.folders() {
		path := w.locate(dir, target.text)
		if path == "" {
			w.call.operands = append(w.call.operands, operand{[]word{target}, nil})
			w.add(Step{Tool: tool, Why: "the folder of a redirection cannot be known: give the whole path"})
		} else if path != "/dev/null" {
			w.add(Step{Tool: tool, Path: path, Again: i > 0})
		}
		if filepath.IsAbs(target.text) {
			break
		}
	}
}

// locate resolves a path as a process in dir would. It returns "" if that cannot be known.
func (w *walker) locate(dir, path string) string {
	if dir == "" && !filepath.IsAbs(path) {
		return ""
	}
	w.spend(strings.Count(path, "/"))
	path, ownProcess, err := w.resolveFrom(dir, path)
	if w.fail(err); ownProcess {
		return ""
	}
	return path
}

var delimiter = regexp.MustCompile(`^(?:\\?([\w.!%+:=@^/,-]+)|'([^'\\\n]+)'|"([^"\\\n$\x60]+)")$`)

// hereDocument walks a here-document's substitutions, and returns its text.
func (w *walker) hereDocument(r *syntax.Redirect, in *state) *word {
	spelled := w.text(r.Word)
	end, quoted := spelled, true
	if syntax.ValidName(spelled) {
		quoted = false
	} else if p, ok := r.Word.Parts[0].(*syntax.SglQuoted); ok && len(spelled) == len(p.Value)+2 && syntax.ValidName(p.Value) {
		end = p.Value
	} else if m := delimiter.FindStringSubmatch(spelled); m != nil {
		end = cmp.Or(m[1], m[2], m[3])
		quoted = end != spelled
	} else {
		w.misread("the word that ends this here-document")
	}
	if r.Hdoc == nil {
		return &word{}
	}
	body, ok := w.hereBody(r, end, quoted)
	if !ok {
		w.misread("the end of this here-document")
	}
	text := &word{text: strings.ReplaceAll(body, carriageReturn, "\r")}
	if !quoted && strings.ContainsAny(body, "$`\\") {
		text.shape = single
		w.inText++
		w.substitutions(r.Hdoc.Parts, true, in)
		w.inText--
	}
	return text
}

// hereBody finds a here-document as a shell does, line by line before it looks
// inside, and reports whether the parser found the same end.
func (w *walker) hereBody(r *syntax.Redirect, end string, quoted bool) (body string, ok bool) {
	start := min(int(r.Hdoc.Pos().Offset()), len(w.source))
	start = strings.LastIndexByte(w.source[:start], '\n') + 1
	for strings.HasSuffix(w.source[:start], "\\\n") && !quoted { // the parser skips leading continuations
		start = strings.LastIndexByte(w.source[:start-1], '\n') + 1
	}
	at, lineStart := start, start
	for piece := range strings.Lines(w.source[start:]) {
		at += len(piece)
		piece = strings.TrimSuffix(piece, "\n")
		if !quoted && (len(piece)-len(strings.TrimRight(piece, `\`)))%2 == 1 {
			continue
		}
		whole := strings.TrimSuffix(w.source[lineStart:at], "\n")
		line := strings.ReplaceAll(whole, "\\\n", "")
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if line == end {
			parsed := int(r.Hdoc.End().Offset())
			return w.source[start:lineStart], len(whole) == len(piece) && parsed >= lineStart && parsed <= at
		}
		if w.substituted && strings.HasPrefix(line, end) && strings.Contains(line, ")") {
			break
		}
		lineStart = at
	}
	return "", false
}
