package canon

import (
	"net"
	"path/filepath"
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
	if hasBraces(r.Word) || w.dialect == either && r.Op != syntax.WordHdoc && expandsInBash(r.Word) {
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
		if spelled := w.text(r.Word); len(spelled) > 1 && spelled[0] == '-' {
			w.misread("a word that is joined to >&-")
		}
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
			w.opaque("some shells take the words after &> for another command: put it last")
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
