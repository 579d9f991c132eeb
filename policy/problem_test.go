package policy_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
)

// A flaw is a policy without its name, with → where its one problem is.
type flaw struct{ body, want string }

func when(condition string) string {
	return "rules:\n  - id: r\n    verdict: deny\n    when: " + condition + "\n"
}

const shop = "tools:\n  pay: {args: {sum: number, count: integer, to: string}}\n  look: {args: {id: string}}\n"

var mistakes = []flaw{
	{"→Default: allow", `did you mean "default"?`},
	{"default: →alow", `did you mean "allow"?`},
	{"default: →freeze", "use one of allow, escalate, deny"},
	{"→name: again", "also on line 1"},
	{"---\n→name: b", "second YAML document"},
	{"rules:\n→\t- id: a", "plain spaces"},
	{"hazards: {a: caf→\xe9}", "UTF-8"},
	{"roles: →{}", "roles is empty"},
	{"roles: {a: {tools: [*→]}}", `as in "*"`},
	{"roles: {a: {hosts: [ok.example, →'https://a.example/']}}", "https://a.example/"},
	{"roles: {a: {tier: →T1, tools: [a, b, c, d, e]}}", "higher tier"},
	{"roles: {a: {level: →high}}", "must be a number"},
	{"roles: {a: {credentials: [{host: →'*.example', env: K}]}}", "no wildcard"},
	{"roles: {a: {credentials: [→{host: a.example}]}}", "either env or file"},
	{"roles: {a: {credentials: [{host: a.example, env: →$K}]}}", "bare name"},
	{"rules: [→{id: a}]", `needs "verdict"`},
	{"rules: [{id: a, verdict: deny}, {id: →a, verdict: deny}]", "repeated"},
	{"rules: [{id: →'guard:scope', verdict: deny}]", "the gate's own"},
	{`rules: [{id: →"a\e[2J", verdict: deny}]`, "invisible"},
	{"rules: [{id: a, verdict: deny, reason: No, →thank you}]", "comma in quotes"},
	{"rules: [{id: a, verdict: allow, conditions: →{timeout: 1s}}]", "make the verdict conditional"},
	{"rules: [{id: a, verdict: deny, freezes: →agent}]", "no effect"},
	{"rules: [{id: a, verdict: escalate, approvers: {user: →true, count: 2}}]", "write a list"},
	{"hazards: {fire: Hot.}\nrules: [{id: a, verdict: deny, hazards: [→fier]}]", `did you mean "fire"?`},
	{"rules: [{id: a, verdict: conditional, conditions: {set: {mode: \"→safe\"}}}]", `'"safe"'`},
	{"rules: [{id: a, verdict: conditional, conditions: {set: {n: →1 / 0}}}]", "no value"},
	{shop + "rules: [{id: a, when: tool == 'pay', verdict: conditional, conditions: {set: {→sun: 1}}}]", `did you mean "sum"?`},
	{"rules:\n  - id: r\n    verdict: allow\n    when:→\n", "when is empty"},
	{when("→!args.safe"), "single quotes"},
	{when("→! args.safe"), "single quotes"},
	{when("→&w ! args.safe"), "single quotes"},
	{"→```", "Markdown fence"},
	{"default:\u00a0allow\n→rules: []", "no-break space"},
	{when("→!has(args.a) && args.b"), "single quotes"},
	{when("args.a ? true →: false"), "single quotes"},
	{when(`tool →= "pay"`), "compare with =="},
	{when(`tool == "a" →and args.b`), "write &&"},
	{when(`tool == →“pay”`), "straight quotes"},
	{when(`→tol == "pay"`), `did you mean "tool"?`},
	{when(`→amount > 5`), "args.amount"},
	{when(`tool.startswith→("a")`), `did you mean "startsWith"?`},
	{when(`agent→.name == "a"`), "agent has id"},
	{when(`→result.ok`), "not known before"},
	{when(`→tool`), "true or false"},
	{when(`tool →== 5`), "same type"},
	{when(`'tool == ''é'' && →nope'`), `"nope"`},
	{when(`"tool == \"\u00e9\" &&\t→nope"`), `"nope"`},
	{when("tool == 'a' &&\n      →nope"), `"nope"`},
	{when("&w | # why\n      tool == 'a' &&\n\n        →nope"), `"nope"`},
	{when(">-\n      tool == 'a' &&\n      args.b && →nope"), `"nope"`},
	{when(`session.seen→.owner[args.id] == 1`), "nothing is remembered"},
	{when(`tool == "http" && args→.hots == "a"`), `did you mean "host"?`},
	{when(`tool == "http" && "X-Debug" →in args.headers`), `write "x-debug"`},
	{shop + when(`tool in ["pay", "look"] && has→(args.nope)`), "none of look, pay"},
	{shop + when(`tool == "look" && args.id == "" || tool == "pay" && args→.id == ""`), `pay has no argument "id"`},
	{shop + "budgets: [{id: b, when: tool == 'pay', amount: args→.value, cap: 1, per: task}]", "count, sum, to"},
	{"tools: {a: {args: {x: →float}}}", "use one of string, number"},
	{"tools: {a: {args: {x: any}, irreversible: args→.y}}", `no argument "y"`},
	{"tools: {http: {args: →{x: any}}}", "built in"},
	{"tools: {a: {as: exec, from: {→cmd: command}}}", "before the colon"},
	{"budgets: [{id: b, per: task, cap: →-1}]", "from 0 to 1e18"},
	{"budgets: [{id: b, per: task, cap: →'1,000'}]", "no commas"},
	{"budgets: [{id: b, per: task, cap: →.inf}]", "must be a number"},
	{"budgets: [{id: b, per: task, cap: 1, window: →24}]", "as in 24h"},
	{"budgets: [{id: b, per: task, cap: 1, window: →1M}]", "as in 24h"},
	{"budgets: [{id: b, per: task, cap: 1, window: →99999w}]", "as in 24h"},
	{"budgets: [{id: b, per: task, cap: 1, amount: →tool}]", "must give a number"},
	{"guards: {→scope: {except: true}}", "use one of leak"},
	{"people: [{name: a, key: →ssh-rsa AAAA}]", "ssh-ed25519"},
	{"tests: [{tool: a, want: →denied}]", "use one of"},
	{"tests: [{tool: a, →wants: deny}]", `did you mean "want"?`},
	{"tests: [{tool: a, time: →01/02/2027}]", "not a time"},
	{"tests: [{tool: a, args: {zip: →01234}}]", "leading zero"},
}

var doubts = []flaw{
	{shop + when(`tool == →"lokk"`), `very like "look"`},
	{when(`tool == →"file_read"`), `very like "file.read"`},
	{"roles: {a: {tools: [send_email]}}\n" + when(`tool == →"sendEmail"`), `very like "send_email"`},
	{shop + "roles: {a: {tools: [→Pay]}}", `very like "pay"`},
	{when(`→false`), "never match"},
	{"tools: {bash: {as: exec}}\n" + when(`session.calls→.exec >= 2`), "calls of bash are counted under that name"},
	{shop + when(`session.calls→.looks >= 2`), `very like "look"`},
	{when(`tool == "a" && tool == →"b"`), "no value of tool"},
	{when(`tool == "a" && args.n > 5 && args.n <= →5`), "no value of args.n"},
	{when(`tool == "http" && args.method == →"delete"`), `write "DELETE"`},
	{when(`tool == "http" && args.host == →"a.example:8443"`), "test args.port"},
	{when(`tool == "http" && args.host.endsWith(→"bücher.example")`), "xn--"},
	{when(`tool == "file.write" && args.path.startsWith(→"out/")`), "absolute"},
	{`tools: {http: {irreversible: args.method == →"delete"}}`, `write "DELETE"`},
	{`sources: [{label: l, when: tool == "file.read" && args.path.startsWith(→"secrets/")}]`, "absolute"},
	{`rules: [{id: r, verdict: allow, when: tool == "http" && args.method == →"get"}]`, `write "GET"`},
	{shop + when(`tool == "pay" && args.sum == →"5"`), "type of args.sum is number"},
	{"roles: {clerk: {}}\n" + when(`agent.role == →"clerks"`), `did you mean "clerk"?`},
	{when(`args→.sum > 5`), "every tool"},
	{shop + when(`tool in ["pay", "look"] && args→.sum > 5`), "look, which has none"},
	{"budgets: [{id: b, amount: args→.sum, cap: 1, per: task}]", "every tool"},
	{when(`tool == "a" && args.n →* 2 > 5`), "unknown type"},
	{when(`tool == "a" && args.n →+ args.m > 5`), "unknown type"},
	{when(`tool == "a" && args.l.exists(i, i.price →* i.count > 5)`), "unknown type"},
	{shop + when(`tool == "pay" && args.sum →* args.count > 5`), "always fails"},
	{"roles: {a: {delegates: [→b]}}", "no role"},
	{"people: [{name: a, key: →ssh-ed25519 AAAA…}]", "cannot approve"},
}

func (c flaw) check(t *testing.T, problemsOf func(src string) []policy.Problem) {
	t.Run(c.want, func(t *testing.T) {
		before, after, _ := strings.Cut("name: test\n"+c.body, "→")
		problems := problemsOf(before + after)
		require.Len(t, problems, 1, c.body)
		assert.Contains(t, problems[0].String(), c.want)
		line, column := strings.Count(before, "\n")+1, utf8.RuneCountInString(before[strings.LastIndex(before, "\n"):])
		assert.Equal(t, [2]int{line, column}, [2]int{problems[0].Line, problems[0].Column}, c.body)
	})
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes {
		c.check(t, func(src string) []policy.Problem {
			_, err := policy.Compile([]byte(src))
			problems, _ := errors.AsType[policy.Problems](err)
			return problems
		})
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range doubts {
		c.check(t, func(src string) []policy.Problem {
			return compile(t, strings.TrimPrefix(src, "name: test\n")).Warnings()
		})
	}
}

func TestOrdinaryPoliciesGetNoWarning(t *testing.T) {
	for _, body := range []string{
		"tools: {get_user: {}, query_v1: {}}\n" + when(`tool in ["set_user", "query_v2"]`),
		"tools: {get_order: {}}\nroles: {a: {tools: [get_order, get_orders]}}\n" + when(`tool == "get_orders"`),
		"roles: {a: {tools: [pay]}}\n" + when(`args.sum > 5`),
		"rules: [{id: r, when: args.safe, verdict: allow}]",
		when(`has(args.sum) && args.sum > 5`),
		when(`'!has(args.sum) || args.sum > 5'`),
		when(`args.?sum.orValue(0) > 5`),
		when(`tool.startsWith("db_") && args.query == ""`),
		when(`tool != "a" && tool != "b" && agent.level < 2`),
		when(`tool == "a" && (args.n < 1 || args.n > 5) && args.n != 7`),
		when(`tool == "a" && args.n > 5 && args.n < 6`),
		when(`tool == "a" && args.n >= 5 && args.n <= 5`),
		when(`tool == "a" && args.s.startsWith("a") && args.s.endsWith("b") && args.s != "ab"`),
		when(`tool == "a" && !(double(args.n) * 1.5 <= 5) && size(args.l) + 1 > 2`),
		shop + when(`tool == "pay" && double(args.count) * args.sum > 5`),
		when(`session.calls.a > 2`),
		"tools: {bash: {as: exec}}\n" + when(`session.calls.exec + session.calls.bash > 2`),
		"guards: {leak: {except: false}}",
		when(`tool == "a" && args.first + " " + args.last == args.a + args.b`),
		when(`tool == "a" && now - timestamp(args.at) > duration("1h")`),
		when(`tool == "http" && args.method in ["PUT", "put"] && args.port + 1 > 2`),
		shop + when(`tool == "pay" && args.sum * 1.1 > 5 && args.count * 2 > 5`),
		shop + when(`tool in ["pay", "look"] && has(args.to) && args.sum > 5`),
		shop + when(`tool == "look" && args.id == "" || tool == "pay" && args.to == ""`),
	} {
		assert.Empty(t, compile(t, body).Warnings(), body)
	}
}
