// Package stilegate governs fleets of AI agents: it decides what an agent
// should do, makes the decision stick, and proves it afterwards.
//
// This package is empty. Start with [github.com/stilegate/stilegate/policy],
// which compiles rules, and [github.com/stilegate/stilegate/enforce], which
// puts them in front of an agent's tools.
package stilegate
