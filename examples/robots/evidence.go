package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
)

// showReplay tells those who sign what the next version would have done with all calls so far.
func showReplay(ctx context.Context, gate *enforce.Gate, dir string, next *policy.Policy) error {
	if err := gate.Log().Flush(ctx); err != nil {
		return err
	}
	report, err := replay.Log(ctx, replay.Config{Config: enforce.Config{Policy: next, Dir: dir}})
	if err != nil {
		return err
	}
	fmt.Printf("its replay of %d calls changes %d\n", report.Calls, report.Changed)
	for _, g := range report.Groups {
		fmt.Printf("  %d from %s to %s (%s)\n", g.Count, g.From, g.To, g.Rule)
	}
	for _, skipped := range report.Skipped {
		fmt.Printf("  and cannot judge %d: %s\n", skipped.Count, skipped.Why)
	}
	return nil
}

// command hands a decision to the carrier's controller, which is outside the
// gate, and reports under its own identity what it applied.
func command(ctx context.Context, gate *enforce.Gate) error {
	asAgent, agent, err := gate.Start(ctx, enforce.SessionConfig{Agent: "carrier-7", Role: "carrier"})
	if err != nil {
		return err
	}
	defer agent.Close()
	asController, controller, err := gate.Start(ctx, enforce.SessionConfig{Agent: "controller-7", Role: "carrier"})
	if err != nil {
		return err
	}
	defer controller.Close()

	b, err := gate.Bind(asAgent, "move", order{"packing", 1}, enforce.BindConfig{Enforcer: "controller-7"})
	if err != nil {
		return err
	}
	ack, err := gate.Acknowledge(asController, b.ID, enforce.Ack{Applied: b.Verdict, Args: b.Args})
	if err == nil {
		fmt.Printf("%s acknowledges that it applied %s: %s\n", ack.Enforcer, ack.Applied, b.Args)
	}
	return err
}

// export writes the safety case as a page, and as a bundle that can be checked offline.
func export(ctx context.Context, gate *enforce.Gate, dir string) error {
	c, bundle, err := gate.SafetyCase(ctx, gate.Policy(), audit.Query{})
	if err != nil {
		return err
	}
	var page bytes.Buffer
	data, err := json.MarshalIndent(bundle, "", "  ")
	if err := errors.Join(err, c.WriteHTML(&page), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	name := filepath.Join(dir, "safety-case")
	if err := errors.Join(os.WriteFile(name+".html", page.Bytes(), 0o600), os.WriteFile(name+".json", data, 0o600)); err != nil {
		return err
	}
	fmt.Printf("the safety case has %d hazards and %d gaps: %s.html\n", len(c.Hazards), len(c.Gaps), name)
	fmt.Printf("  check it with: stilegate audit check %s.json --key %s\n", name, c.Log.Key)
	return nil
}
