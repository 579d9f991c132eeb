// Package faulttest breaks a whole gate through its public API: its log, store,
// disk, database, clock and process, and the host's callbacks. It also soaks a
// gate, and opens the state that earlier versions wrote. It has nothing to import.
//
// The tests are small by default. docs/testing.md has their long forms.
package faulttest
