// Package canon brings what an agent sends to the one form that is judged:
// JSON to plain values, and URLs, paths and shell commands to actions.
//
// A canonical value is nil, a bool, a string, an int64, a uint64 above the
// range of int64, a float64, a []any, a map[string]any or a [verdict.Unknown].
// Errors name causes and positions but never quote the input, because they
// become reasons in a log that holds no arguments.
package canon
