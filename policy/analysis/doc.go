// Package analysis answers questions about policies without running a gate.
//
// [RadiusOf] says what a compromised agent can do, and [Compare] what a change
// widens. Both err one way only: a radius is never too small, and a change that
// is not reported as widening does not widen. [ReviewCalls] sets each role's
// scope against the calls that it made, and [Draft] writes the narrowest policy
// that lets some calls through.
//
// Each takes a root, the folder at which relative paths start, as a gate does.
// The empty root is the working folder.
package analysis
