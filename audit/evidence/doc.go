// Package evidence answers questions from the audit log: what keeps happening
// ([FindPatterns]), who handed what to whom ([Handoffs]), whether verdicts were
// obeyed ([Acknowledgements]), and can you show me ([Prove], [Build]).
//
// Each reads the log once, and needs no secret. Memory grows with sessions,
// agents and rules, not with entries. Texts come from agents and people: quote
// them for a terminal.
package evidence
