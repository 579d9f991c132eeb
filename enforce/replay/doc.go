// Package replay judges recorded calls again, and runs none of them.
//
// [Log] takes a gate's log and a candidate policy, and reports the calls that
// would have gone otherwise. [Lines] answers JSON Lines of calls through a whole
// gate. [Calls] and [Needs] read such calls for package analysis.
package replay
