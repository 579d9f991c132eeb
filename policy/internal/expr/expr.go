package expr

import "github.com/stilegate/stilegate/verdict"

// An Expr is one compiled expression. It fails where it turns on a comparison
// with NaN that came from text. It is safe for concurrent use.
type Expr struct {
	program
	root *node
}

// Compile compiles one expression.
func (e *Env) Compile(checked *Checked) *Expr { return e.compiler().expr(checked) }

func (c *compiler) expr(checked *Checked) *Expr {
	root := c.root(checked)
	c.share()
	return &Expr{c.program, root}
}

// Fast reports whether the expression has closures for all of its parts, and so
// needs cel-go only for unusual values, such as bytes or a sum that overflows.
func (x *Expr) Fast() bool { return !x.root.slow }

// Bool evaluates a condition. With an error it returns false.
func (x *Expr) Bool(a *verdict.Action, result any) (bool, error) {
	f := x.start(a)
	f.result, f.strict = result, true
	v := x.root.run(f)
	f.finish()
	if v.k != kBool {
		return false, x.root.notA(notBool, v).err()
	}
	return v.n != 0, nil
}

// Value evaluates the expression to a JSON value of the caller's own: nil, bool,
// string, int64, uint64 above the largest int64, float64, []any or
// map[string]any. An empty optional is nil, bytes are base64, and timestamps,
// durations and addresses are strings. NaN and infinity are errors.
func (x *Expr) Value(a *verdict.Action, result any) (any, error) {
	f := x.start(a)
	f.result, f.strict = result, true
	out, err := f.toJSON(x.root.run(f), 0)
	f.finish()
	if err.k == kErr {
		return nil, x.root.blame(err).err()
	}
	return out, nil
}
