// Package faulttest breaks a whole gate through its public API: its log, store,
// disk and clock, and the host's callbacks. It also opens the state that earlier
// versions wrote. It has nothing to import.
//
// The tests are small by default. The flags -seed, -disk and -soak vary or enlarge them.
package faulttest
