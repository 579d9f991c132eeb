// Robots takes a speed rule for a zone with people in it from draft to active,
// while the carriers go on working, and then exports its safety case.
//
// A gate decides what agents may ask of a machine. It does not replace the
// machine's own safety-rated controls.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

var (
	//go:embed plant.yaml
	plant string
	//go:embed shared-zones.yaml
	sharedZones string
)

func main() {
	out := flag.String("out", ".", "the `folder` for the safety case")
	flag.Parse()
	if err := run(context.Background(), *out); err != nil {
		log.Fatal(err)
	}
}

// countPeople stands for the plant's sensors.
func countPeople(context.Context) (any, time.Time, error) {
	return map[string]int{"dock": 0, "packing": 2}, time.Now(), nil
}

func run(ctx context.Context, out string) error {
	people, err := newTeam()
	if err != nil {
		return err
	}
	first, err := people.compile(plant)
	if err != nil {
		return err
	}
	next, err := people.compile(sharedZones)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "robots")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	gate, err := enforce.Open(ctx, enforce.Config{
		Policy: first, Dir: dir,
		LiveFacts: []enforce.LiveFact{{Name: "people", MaxAge: 200 * time.Millisecond, Fetch: countPeople}},
	})
	if err != nil {
		return err
	}
	defer gate.Close()

	v, err := gate.Registry().Draft(ctx, first, people.author())
	if err == nil {
		err = people.approve(ctx, gate.Registry(), v)
	}
	if err == nil {
		err = change(ctx, gate, dir, people, next)
	}
	if err == nil {
		err = errors.Join(shift(ctx, gate), command(ctx, gate))
	}
	if err != nil {
		return err
	}
	return export(ctx, gate, out)
}

// change takes a policy from draft, through a shift as the shadow, to active.
func change(ctx context.Context, gate *enforce.Gate, dir string, people team, next *policy.Policy) error {
	versions := gate.Registry()
	v, err := versions.Draft(ctx, next, people.author())
	if err != nil {
		return err
	}
	fmt.Printf("version %d is a draft by %s, and needs %s\n", v.Number, v.Author.By, v.Missing)

	if err := errors.Join(versions.Shadow(ctx, v.Number, people.author()), shift(ctx, gate)); err != nil {
		return err
	}
	found, err := versions.Differences(ctx, v.Number)
	if err != nil {
		return err
	}
	fmt.Printf("as the shadow it judged %d calls, and %d otherwise\n", found.Judged, found.Differed)
	for _, d := range found.Differences {
		fmt.Printf("  %s: %s would be %s (%s)\n", d.Tool, d.Live.Verdict, d.Shadow.Verdict, d.Shadow.Rule)
	}

	if err := showReplay(ctx, gate, dir, next); err != nil {
		return err
	}
	_, err = versions.Sign(ctx, v.Number, people.author())
	fmt.Println("  refused:", err)
	return people.approve(ctx, versions, v)
}

type order struct {
	Zone  string  `json:"zone"`
	Speed float64 `json:"speed"`
}

// shift is a carrier's agent at work.
func shift(ctx context.Context, gate *enforce.Gate) error {
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "carrier-7", Role: "carrier"})
	if err != nil {
		return err
	}
	defer session.Close()
	move := enforce.Tool(gate, "move", func(_ context.Context, o order) (string, error) {
		return fmt.Sprintf("goes at %g m/s", o.Speed), nil
	})
	for _, o := range []order{{"dock", 1.5}, {"packing", 1.5}, {"dock", 3}} {
		answer, err := move(ctx, o)
		if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
			answer = "is denied: " + refusal.Reason
		} else if err != nil {
			return err
		}
		fmt.Printf("  carrier-7 asks for %g m/s in %s, and %s\n", o.Speed, o.Zone, answer)
	}
	return nil
}
