// Package enforce is the gate between agents and the world. A program opens a
// [Gate] with a policy, starts a [Session] for each conversation, and wraps its
// tools with [Tool] or [Gate.Do].
//
// Every call takes one way. [Gate.Begin] does the first four steps, and
// [Call.End] the last:
//
//  1. Admit: find the session, and bring the arguments to one form.
//  2. Judge: scope, rules and guards give one verdict.
//  3. Reserve the call's share of every budget, all or none.
//  4. Record the decision. By default it is on disk before the call starts.
//  5. Act on exactly the bytes that were judged, or return a [Refusal].
//  6. Settle: label and remember the result, record the outcome, correct the budgets.
//
// If one of the first four fails, by an error or a panic, the call does not run.
package enforce
