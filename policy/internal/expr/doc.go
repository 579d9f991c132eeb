// Package expr compiles CEL expressions over a [verdict.Action].
//
// cel-go parses and checks. Each checked expression becomes a graph of
// closures, in which equal parts are one node and costly ones are worked out
// once per evaluation. The closures cover common operations on JSON values
// without allocating, and hand every other call to cel-go's own function. A
// [Tree] also indexes many conditions by their equality, membership and prefix
// tests, so that an action meets only those that could hold. Where few are left,
// their tests of one value are run together.
//
// # Meaning
//
// An expression means what cel-go says, except that:
//
//   - Every Go number type and json.Number is a number, also as an index, and
//     a whole json.Number stays exact up to the largest uint64.
//   - A [verdict.Unknown], or a Go value for which CEL has no type, is an error
//     wherever the outcome depends on it. cel-go skips it in == and in.
//   - The tables of session.seen have text keys, and a number finds its decimal
//     text: 7 and 7.0 find "7".
//   - session.calls.x is 0 for a tool that has not run, though has() is false.
//   - has(agent.role), and the like for session, means that it is not empty.
//   - A map literal's keys must be strings, numbers or booleans.
//   - map and filter visit a map's string keys in order.
//
// # Errors
//
// An error quotes the part of the expression that failed and names the cause.
// It never holds a value or key from the action or the result.
//
// # Limits
//
// Each condition may take 50 million steps, a fraction of a second. A step is
// about one operation, one list item compared, or two bytes built or matched
// against a regular expression. Once a condition has run out, the rest of that
// evaluation of a Tree get 100,000 steps each. Values that are compared or
// converted whole may be nested 2,000 deep, and a regular expression that comes
// from the action may be 16 KB long.
package expr
