package analysis_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
)

const (
	noEffect = "no effect" // on what agents can do
	nested   = "nested"    // its own keys are listed
)

var scopeKeys = map[string]string{
	"tools": "[] -> [x]", "hosts": "[] -> [x.org]", "read": "[] -> [x]", "write": "[] -> [x]", "commands": "[] -> [x]",
	"env": "[] -> [X]", "delegates": "[] -> [b]",
}

func withKeys(some, more map[string]string) map[string]string {
	maps.Copy(more, some)
	return more
}

// policyKeys has each mapping of a policy, and for each of its keys a change that
// widens. A key that the mapping also gives is replaced.
var policyKeys = map[string]map[string]string{
	"people: [{name: a, key: ssh-ed25519 A}], %s": {
		"name": noEffect, "version": noEffect, "hazards": noEffect, "tests": noEffect, "quorum": "3 -> 2", "default": "deny -> allow",
		"roles": nested, "tools": nested, "remember": nested, "rules": nested, "sources": nested, "inside": nested,
		"guards": nested, "budgets": nested, "prices": nested, "people": nested,
	},
	"roles: {a: {%s}, b: {}}": withKeys(scopeKeys, map[string]string{
		"level": "1 -> 2", "sandbox": "kernel -> none", "depth": "1 -> 2", "tier": noEffect, "passes_on": nested, "credentials": nested,
	}),
	"roles: {a: {passes_on: {%s}}, b: {}}": scopeKeys,
	"roles: {a: {credentials: [{host: a.org, env: A, %s}]}}": {
		"host": "a.org -> b.org", "env": "A -> B", "header": "A -> B", "scheme": "A -> B", "prefix": "A -> B", "file": "in place of env: a -> b",
	},
	"tools: {x: {%s}, sh: {as: exec}}": {
		"args": "{} -> {a: string}", "irreversible": "true -> false", "failed": "result == 1 -> result != 2",
		"reads": "args.a -> args.b", "writes": "args.a -> args.b", "as": "http -> exec", "from": "beside as: {command: a} -> {command: b}",
	},
	"rules: [{id: r, when: session.seen.t.k == 1, verdict: deny}], remember: [{name: t, key: args.a, value: result, %s}, {name: t, key: args.c, value: args.c}]": {
		"name": "t -> u", "when": "tool == 'a' -> tool == 'b'", "key": "args.a -> args.b", "value": "args.a -> args.b",
	},
	"rules: [{id: r, verdict: freeze, %s}]": {
		"id": noEffect, "reason": noEffect, "severity": noEffect, "category": noEffect, "hazards": noEffect,
		"when": "args.n > 1 -> args.n > 2", "verdict": "freeze -> deny", "freezes": "fleet -> agent", "conditions": nested, "approvers": nested,
	},
	"rules: [{id: r, verdict: conditional, conditions: {%s}}]": {"set": "{n: '1'} -> {n: '2'}", "timeout": "1s -> 2s", "notify": "[a, b] -> [a]"},
	"rules: [{id: r, verdict: escalate, approvers: {%s}}]":     {"group": "a -> b", "level": "2 -> 1", "count": "2 -> 1", "user": "false -> true"},
	"sources: [{label: a, when: tool != 'x', %s}]":             {"label": "a -> b", "when": "tool != 'x' -> tool == 'y'"},
	"inside: {%s}": {"hosts": "[] -> [x.org]", "tools": "[] -> [x]"},
	"guards: {%s}": {
		"leak": "{} -> {except: tool == 'x'}", "exposure": "{} -> {except: tool == 'x'}", "untrusted": "{} -> {except: tool == 'exec'}", "loop": nested,
	},
	"guards: {leak: {%s}}": {"except": "tool == 'x' -> tool != 'y'"},
	"guards: {loop: {%s}}": {"except": "tool == 'x' -> tool != 'y'", "repeats": "3 -> 4"},
	"budgets: [{id: b, cap: 1, per: task, %s}]": {
		"id": "a -> b", "when": "tool != 'x' -> tool == 'y'", "key": "args.a -> args.b", "amount": "args.a -> args.b",
		"unit": "calls -> tokens", "cap": "1 -> 2", "per": "task -> session", "window": "2h -> 1h",
	},
	"budgets: [{id: b, unit: usd, cap: 1, per: task}], prices: {m: {input: 2, output: 2, %s}}": {
		"unit": "usd -> eur", "input": "2 -> 1", "output": "2 -> 1", "cache_read": "2 -> 1", "cache_write": "2 -> 1",
	},
	"people: [{name: a, key: ssh-ed25519 A, %s}]": {
		"name": noEffect, "key": "ssh-ed25519 A -> ssh-ed25519 B", "groups": "[] -> [g]", "level": "1 -> 2", "line": "1 -> 2",
	},
}

// A key that is added to the language fails this test until Compare has been taught it.
func TestDiffKnowsEveryKey(t *testing.T) {
	offered := regexp.MustCompile(`use one of ([a-z_, ]+)`)
	for mapping, keys := range policyKeys {
		_, err := policy.Compile(fmt.Appendf(nil, "{name: p, "+mapping+"}", "qqqqqqqq: 1"))
		require.Error(t, err, mapping)
		found := offered.FindStringSubmatch(err.Error())
		require.NotNil(t, found, err)
		assert.ElementsMatch(t, slices.Collect(maps.Keys(keys)), strings.Split(found[1], ", "), mapping)

		for key, change := range keys {
			before, after, widens := strings.Cut(change, " -> ")
			if !widens {
				continue
			}
			replaced, more := key, ""
			if rest, ok := strings.CutPrefix(before, "in place of env: "); ok {
				before, replaced = rest, "env"
			} else if rest, ok := strings.CutPrefix(before, "beside as: "); ok {
				before, more = rest, ", as: exec"
			}
			around := regexp.MustCompile(`\b`+replaced+`: [^,{}]+, ([^{}]*%s)`).ReplaceAllString("{name: p, default: allow, "+mapping+"}", "$1")
			if key == "default" {
				around = "{name: p, %s}"
			}
			d := compare(t, "", fmt.Sprintf(around, key+": "+before+more), fmt.Sprintf(around, key+": "+after+more))
			assert.True(t, d.Widens, "%s in %s: %+v", key, mapping, d.Changes)
		}
	}
}
