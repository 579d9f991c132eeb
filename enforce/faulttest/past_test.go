package faulttest

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

var keep = flag.String("keep", "", "write this version's state, token and policy to testdata/past/`NAME`")

// Each folder in past is what some version wrote, and every later one must open
// it. So once a folder is released, add another, and never write it again.
const past = "testdata/past"

// Both tests run on synctest's clock, which starts at the same instant in every
// run. So nothing in a folder ever expires.

var pastWire = call{Order: "A1", Amount: 200}

func pastDesk(t *testing.T, dir string) *desk {
	d := deskIn(t, filepath.Join(dir, "state"))
	source, err := os.ReadFile(filepath.Join(dir, "policy.yaml"))
	require.NoError(t, err)
	d.enforce(string(source))
	return d
}

func TestThisVersionsStateOpens(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) { writePast(t, dir) })
	if *keep != "" {
		kept := filepath.Join(past, *keep)
		require.NoError(t, os.RemoveAll(kept))
		require.NoError(t, os.CopyFS(kept, os.DirFS(dir)))
	}
	synctest.Test(t, func(t *testing.T) { opensPast(t, dir) })
}

func TestEarlierVersionsStateOpens(t *testing.T) {
	versions, err := os.ReadDir(past)
	require.NoError(t, err)
	require.NotEmpty(t, versions)
	for _, version := range versions {
		t.Run(version.Name(), func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(past, version.Name()))))
			synctest.Test(t, func(t *testing.T) { opensPast(t, dir) })
		})
	}
}

func writePast(t *testing.T, dir string) {
	write := func(name string, data []byte, err error) {
		require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600)))
	}
	source, err := os.ReadFile("testdata/desk.yaml")
	write("policy.yaml", source, err)
	d := pastDesk(t, dir)
	require.NoError(t, d.open())
	ctx, chat, err := d.gate.Start(t.Context(), who("chat"))
	require.NoError(t, err)
	require.NoError(t, d.do(ctx, "chat", "get_order", call{Order: "A1"}))
	require.NoError(t, d.do(ctx, "chat", "refund", call{Order: "A1", Amount: 70}))
	require.NoError(t, d.do(ctx, "chat", "read_customer", call{}))
	_, helper, err := d.gate.Start(ctx, who("helper"))
	require.NoError(t, err)
	require.NoError(t, helper.Close())
	require.ErrorAs(t, d.do(ctx, "chat", "wire", pastWire), new(*enforce.Refusal))
	token, err := chat.Handoff(ctx, enforce.Handoff{Agent: "remote", Role: "researcher", Shares: map[string]any{"refund": 10}})
	write("token", []byte(token), err)
	require.NoError(t, d.gate.Freeze(ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: "chat", Reason: "drill"}))
	require.NoError(t, errors.Join(chat.Close(), d.gate.Close()))

	report, err := audit.Verify(t.Context(), audit.Dir(d.config.Dir), audit.VerifyOptions{})
	require.NoError(t, err)
	write("log-key", []byte(report.Key), nil)
	write("checkpoint", []byte(report.Checkpoint), nil)
	require.NoError(t, os.Remove(filepath.Join(d.config.Dir, ".gitignore")))
}

func opensPast(t *testing.T, dir string) {
	time.Sleep(5 * time.Second)
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return data
	}
	// Git keeps no modes.
	require.NoError(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return errors.Join(err, os.Chmod(path, 0o700))
		}
		return os.Chmod(path, 0o600)
	}))
	d := pastDesk(t, dir)
	storage, secret, err := d.config.Audit()
	require.NoError(t, err)
	trusted := audit.VerifyOptions{Key: string(read("log-key")), Saved: read("checkpoint"), Secret: secret}
	before, err := audit.Verify(t.Context(), storage, trusted)
	require.NoError(t, err)
	var calls []string
	for e, err := range audit.Read(t.Context(), storage, audit.Query{Kind: audit.KindDecision, Secret: secret}) {
		require.NoError(t, err)
		require.NotNil(t, e.Content)
		assert.Equal(t, d.config.Policy.ID(), e.Decision.Policy)
		calls = append(calls, e.Decision.Verdict.String()+" "+e.Decision.Tool+" "+string(e.Content.Args))
	}
	assert.Equal(t, []string{
		`allow get_order {"order":"A1"}`, `allow refund {"order":"A1","amount":70}`, `allow read_customer {}`, `escalate wire {"order":"A1","amount":200}`,
	}, calls)

	require.NoError(t, d.open())
	defer d.gate.Close()
	ctx, _, err := d.gate.Start(t.Context(), who("chat"))
	require.NoError(t, err)
	assert.Equal(t, verdict.GuardFrozen, d.gate.Check(ctx, "search", call{Amount: 1}).Rule)
	require.NoError(t, d.lift())

	remote := who("remote")
	remote.Token = string(read("token"))
	for _, config := range []enforce.SessionConfig{who("chat"), who("helper"), remote} {
		left := map[string]int{"chat": 30, "helper": 30, "remote": 10}[config.ID]
		ctx, session, err := d.gate.Start(t.Context(), config)
		require.NoError(t, err)
		assert.Equal(t, []string{"read_customer"}, session.Labels(), config.ID)
		assert.Equal(t, verdict.GuardLeak, d.gate.Check(ctx, "send_email", call{Text: contents["read_customer"]}).Rule, config.ID)
		assert.Equal(t, verdict.Allow, d.gate.Check(ctx, "refund", call{Order: "A1", Amount: left}).Verdict, config.ID)
		assert.Equal(t, "budget:refund", d.gate.Check(ctx, "refund", call{Order: "A1", Amount: left + 1}).Rule, config.ID)
		assert.Equal(t, "own-orders", d.gate.Check(ctx, "refund", call{Order: "B2", Amount: 1}).Rule, config.ID)
	}

	held, err := d.gate.Inbox().List(ctx, "", 0)
	require.NoError(t, err)
	require.Len(t, held, 1)
	_, err = d.gate.Inbox().Approve(ctx, held[0].ID, nil)
	require.NoError(t, err)
	require.NoError(t, d.do(ctx, "chat", "wire", pastWire))
	require.NoError(t, d.gate.Close())

	after, err := audit.Verify(t.Context(), storage, trusted)
	require.NoError(t, err)
	assert.Greater(t, after.Size, before.Size)
}
