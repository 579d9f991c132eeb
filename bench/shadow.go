package main

import (
	"crypto/ed25519"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity/person"
)

// shadowing has a second version, with other limits, judge every call too.
func shadowing(b *bench) {
	w, other := newWorkload(100), newWorkload(100)
	for i := range other.rules {
		other.rules[i].limit -= 10
	}
	author := personKey()
	people := fmt.Sprintf("quorum: 1\npeople: [{name: author, key: %s}, {name: signer, key: %s, line: 2}]", author.Public(), personKey().Public())
	config, next := enforce.Config{Policy: compile(w.source(people)), Buffered: true}, compile(other.source(people))
	plain := b.sessionPerRole(w.keepAllowed(), "")
	var version int
	shadowed := func(gate *enforce.Gate) func(int) {
		version = must(gate.Registry().Draft(b.ctx, next, author)).Number
		check(gate.Registry().Shadow(b.ctx, version, author))
		return plain(gate)
	}
	times := b.raceOnDisk(b.sustained("shadowed", config, shadowed), b.sustained("without", config, plain))
	b.within("Do with a shadow policy", times[0], times[1], 1.15)

	// A shadow that falls behind drops calls, which would flatter that ratio.
	n := b.size(100_000)
	gate, dir := b.openGate(config)
	each("", shadowed(gate)).run(n)
	check(gate.Close())
	after := must(enforce.Attach(b.ctx, enforce.Config{Dir: dir}))
	defer after.Close()
	tally := must(after.Registry().Differences(b.ctx, version))
	expect("whether the shadow found differences", tally.Differed > 0, true)
	b.rows = append(b.rows, row{what: "Of those calls, judged by the shadow", ours: fmt.Sprintf("%.1f%%", 100*float64(tally.Judged)/float64(n))})
}

func personKey() *person.Key {
	_, private, err := ed25519.GenerateKey(nil)
	check(err)
	return must(person.NewKey(must(ssh.NewSignerFromKey(private))))
}
