package canon

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// stmts walks a list, and returns the states after it has succeeded and failed.
func (w *walker) stmts(list []*syntax.Stmt, in *state) (ok, failed *state) {
	ok, failed = in, in
	for _, s := range list {
		ok, failed = w.stmt(regrouped(s, maxDepth), join(ok, failed))
		if _, simple := s.Cmd.(*syntax.CallExpr); simple && ok != failed && failed.errexit && w.tested == 0 && !s.Negated {
			failed = failed.exited()
		}
	}
	return ok, failed
}

func (w *walker) body(list []*syntax.Stmt, in *state) *state { return join(w.stmts(list, in)) }

func (w *walker) condition(list []*syntax.Stmt, in *state) (ok, failed *state) {
	w.tested++
	defer func() { w.tested-- }()
	return w.stmts(list, in)
}

// isolated walks what runs in a process of its own, whose changes do not last.
func (w *walker) isolated(walk func()) {
	jumps := w.jumps
	walk()
	w.jumps = jumps
}

func (w *walker) stmt(s *syntax.Stmt, in *state) (ok, failed *state) {
	defer w.leave()
	if !w.enter() {
		return in, in
	}
	w.stdin = nil
	if w.outermost {
		w.at = s.Position
	}
	if len(s.Redirs) > 0 {
		w.stdin = w.redirects(s, in)
	}
	switch {
	case s.Background:
		w.isolated(func() { w.command(s.Cmd, in) })
		return in, in
	case s.Negated:
		w.tested++
		w.excused++
		failed, ok = w.command(s.Cmd, in)
		w.excused--
		w.tested--
	default:
		ok, failed = w.command(s.Cmd, in)
	}
	if len(s.Redirs) > 0 { // if one fails, the command does not run
		detaches := func(r *syntax.Redirect) bool { return r.Op == syntax.RdrAll || r.Op == syntax.AppAll } // in dash
		if failed = join(failed, in); s.Negated || w.dialect != bash && slices.ContainsFunc(s.Redirs, detaches) {
			ok = join(ok, in)
		}
	}
	return ok, failed
}

func (w *walker) command(cmd syntax.Command, in *state) (ok, failed *state) {
	out := in
	switch c := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return w.simple(c, in)
	case *syntax.BinaryCmd:
		return w.binary(c, in)
	case *syntax.Block:
		return w.stmts(c.Stmts, in)
	case *syntax.Subshell:
		w.isolated(func() { w.stmts(c.Stmts, in) })
	case *syntax.IfClause:
		out = w.branch(c, in)
	case *syntax.WhileClause:
		out = w.loop(in, func(in *state) *state {
			tested := join(w.condition(c.Cond, in))
			return join(tested, w.body(c.Do, tested))
		})
	case *syntax.ForClause:
		out = w.forLoop(c, in)
	case *syntax.CaseClause:
		out = w.cases(c, in)
	case *syntax.FuncDecl:
		out = w.define(c, in)
	case *syntax.DeclClause:
		out = w.declClause(c, in)
	case *syntax.TimeClause:
		// dash starts the program time, which knows no function and cannot change the shell.
		if w.bashOrFails(len(w.defined) == 0); c.Stmt != nil {
			if ok, failed = w.stmt(c.Stmt, in); w.dialect == either {
				return join(ok, in), join(failed, in)
			}
			return ok, failed
		}
	case *syntax.TestClause:
		w.bashOrFails(w.asCommands(c, in))
		w.testExpr(c.X, in)
	case *syntax.ArithmCmd:
		w.bashOrFails(w.asCommands(c, in))
		w.arithmetic(c.X, in)
	case *syntax.LetClause:
		w.let(c, in)
	case *syntax.CoprocClause:
		w.opaque("coproc is not followed: use a pipe")
		w.isolated(func() { w.stmt(c.Stmt, in) })
	default:
		w.misread("this kind of command")
	}
	return out, out
}

func (w *walker) binary(c *syntax.BinaryCmd, in *state) (ok, failed *state) {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		jumps := w.jumps
		w.stmt(c.X, in)
		last := join(w.stmt(c.Y, in))
		if w.dialect == foreign { // the last part runs in the shell itself
			in = join(in, last)
		} else {
			w.jumps = jumps
		}
		return in, in
	}
	w.tested++
	leftOK, leftFailed := w.stmt(c.X, in)
	w.tested--
	if c.Op == syntax.AndStmt {
		ok, failed = w.stmt(c.Y, leftOK)
		return ok, join(leftFailed, failed)
	}
	w.excused++
	ok, failed = w.stmt(c.Y, leftFailed)
	w.excused--
	return join(leftOK, ok), failed
}

func (w *walker) branch(c *syntax.IfClause, in *state) (out *state) {
	for ; c != nil; c = c.Else {
		if len(c.Cond) == 0 {
			return join(out, w.body(c.Then, in))
		}
		var ok *state
		ok, in = w.condition(c.Cond, in)
		out = join(out, w.body(c.Then, ok))
	}
	return join(out, in)
}

func (w *walker) cases(c *syntax.CaseClause, in *state) *state {
	w.word(c.Word, in)
	out := in
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			w.word(pattern, in)
		}
		after := w.body(item.Stmts, in)
		if out = join(out, after); item.Op != syntax.Break {
			in = join(in, after)
		}
	}
	return out
}

// loop walks a body until another round would find nothing new.
func (w *walker) loop(in *state, round func(*state) *state) *state {
	outer := w.jumps
	w.jumps = nil
	for n := 0; w.err == nil; n++ {
		defined, redirected := len(w.defined), w.redirected
		w.again += n
		out := join(in, round(in))
		w.again -= n
		if out = join(out, w.jumps); out.equal(in) && defined == len(w.defined) && redirected == w.redirected {
			break
		}
		if n >= 2 && len(out.dirs) != len(in.dirs) {
			out = w.moved(w.moved(out, nil), nil)
		}
		in = out
	}
	w.jumps = join(outer, w.jumps)
	return in
}

func (w *walker) forLoop(c *syntax.ForClause, in *state) *state {
	if c.Select {
		w.bashOnly()
	}
	switch head := c.Loop.(type) {
	case *syntax.WordIter:
		items := w.words(head.Items, in)
		if !head.InPos.IsValid() {
			items = []word{anything}
		}
		for _, item := range items {
			in = w.assign(assignment{name: head.Name.Value, value: item, uncertain: true}, in)
		}
	case *syntax.CStyleLoop:
		return w.loop(in, func(in *state) *state {
			w.arithmetic(head.Init, in)
			w.arithmetic(head.Cond, in)
			w.arithmetic(head.Post, in)
			return w.body(c.Do, in)
		})
	}
	return w.loop(in, func(in *state) *state { return w.body(c.Do, in) })
}
