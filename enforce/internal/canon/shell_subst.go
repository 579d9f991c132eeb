package canon

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// substitutions walks all that runs when parts are expanded.
func (w *walker) substitutions(parts []syntax.WordPart, quoted bool, in *state) {
	defer w.leave()
	if !w.enter() || !w.spend(len(parts)/4) {
		return
	}
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			if w.spendOn(p.Value) && hidesSubstitution(p.Value, !quoted) {
				w.misread("a substitution or a continued line in this place")
			}
		case *syntax.SglQuoted:
			// In "${x:-'...'}" the single quotes are letters.
			if w.spendOn(p.Value) && w.inText > 0 && (strings.ContainsAny(p.Value, "$`\"}") || p.Dollar && strings.Contains(plainEscapes.Replace(p.Value), `\`)) {
				w.misread("single quotes inside ${...}")
			}
		case *syntax.DblQuoted:
			w.substitutions(p.Parts, true, in)
		case *syntax.CmdSubst:
			if p.TempFile || p.ReplyVar {
				w.misread("${ ...; }")
			}
			if p.Backquotes {
				w.subshell(in, func(in *state) { w.backquoted(p, quoted, in) })
			} else {
				w.substitute(p.Stmts, in)
			}
		case *syntax.ProcSubst:
			w.substitute(p.Stmts, in)
		case *syntax.ParamExp:
			w.parameter(p, in)
		case *syntax.ArithmExp:
			if p.Bracket {
				w.bashOnly()
			}
			w.arithmetic(p.X, in)
		case *syntax.ExtGlob:
			if w.bashOnly(); strings.ContainsAny(p.Pattern.Value, "$`'\"\\<>;&#\n") {
				w.misread("this extended pattern")
			}
		default:
			w.misread("this word")
		}
	}
}

var plainEscapes = strings.NewReplacer(`\n`, "", `\t`, "", `\r`, "")

// hidesSubstitution reports whether what the parser took for text would run.
func hidesSubstitution(text string, processes bool) bool {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case strings.HasPrefix(text[i:], "\\\n"): // a continuation that the parser missed
			return true
		case c == '\\':
			i++
		case c == '`':
			return true
		case i+1 == len(text):
		case c == '$' && strings.IndexByte("({[", text[i+1]) >= 0, processes && (c == '<' || c == '>') && text[i+1] == '(':
			return true
		}
	}
	return false
}

// subshell walks the inside of a substitution, where bash drops "set -e".
func (w *walker) subshell(in *state, walk func(*state)) {
	if in.errexit {
		in = in.with(func(s *state) { s.errexit = false })
	}
	stdin := w.stdin
	w.isolated(func() { walk(in) })
	w.stdin = stdin
}

func (w *walker) substitute(list []*syntax.Stmt, in *state) {
	inText, outer := w.inText, w.script
	w.inText, w.substituted, w.reprinted = 0, true, w.reprinted || len(list) != 1 || !isPipeline(list[0])
	w.subshell(in, func(in *state) { w.stmts(list, in) })
	w.inText, w.script = inText, outer
}

// isPipeline reports whether s is simple commands with pipes between them.
func isPipeline(s *syntax.Stmt) bool {
	for {
		pipe, ok := s.Cmd.(*syntax.BinaryCmd)
		if !ok {
			_, simple := s.Cmd.(*syntax.CallExpr)
			return simple
		}
		if _, simple := pipe.Y.Cmd.(*syntax.CallExpr); !simple || pipe.Op != syntax.Pipe {
			return false
		}
		s = pipe.X
	}
}

func (w *walker) parameter(p *syntax.ParamExp, in *state) {
	if p.Param == nil {
		w.misread("this ${...}")
		return
	}
	if w.dialect == foreign && !p.Short && (p.Exp != nil || p.Slice != nil || p.Index != nil || p.Repl != nil) {
		w.bashOnly()
	}
	w.inText++
	defer func() { w.inText-- }()
	inner := func(node *syntax.Word) {
		if node != nil {
			w.substitutions(node.Parts, false, in)
		}
	}
	whole := w.subscript(p.Index, in)
	if p.Excl && !whole && p.Names == 0 {
		w.opaque("${!name} runs what is in the subscript of the name: name the variable itself")
	}
	if p.Slice != nil {
		w.arithmetic(p.Slice.Offset, in)
		w.arithmetic(p.Slice.Length, in)
	}
	if p.Repl != nil {
		inner(p.Repl.Orig)
		inner(p.Repl.With)
	}
	if p.Exp == nil {
		return
	}
	if inner(p.Exp.Word); p.Exp.Word != nil {
		// bash takes the inner quotes and backslashes off first, which joins $ to what follows.
		if text := w.text(p.Exp.Word); w.spendOn(text) && (strings.Contains(text, `$\`) || strings.Contains(text, `$"`)) {
			w.misread("a lone $ inside ${...}")
		}
	}
	switch p.Exp.Op {
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if p.Index != nil {
			w.arrays = append(w.arrays, p.Param.Value)
		}
		w.assignInPassing(assignment{name: p.Param.Value, value: word{node: p.Exp.Word, shape: single}})
	case syntax.OtherParamOps:
		if p.Exp.Word == nil || p.Exp.Word.Lit() == "P" {
			w.opaque("${name@P} runs what is in the variable")
		}
	}
}
