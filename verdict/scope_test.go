package verdict_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func compile(t testing.TB, s verdict.Scope) *verdict.Matcher {
	t.Helper()
	m, err := s.Compile()
	require.NoError(t, err)
	return m
}

func ExampleMatcher_Under() {
	planner, _ := verdict.Scope{Tools: []string{"search", "get_*"}, Read: []string{"/data/**"}}.Compile()
	worker, _ := verdict.Scope{Tools: []string{"pay", "*_order"}, Read: []string{"/**/*.csv"}}.Compile()

	excess, _ := worker.Within(planner)
	fmt.Println("beyond the planner:", excess)
	fmt.Println("handed over:", worker.Under(planner).Scope())
	// Output:
	// beyond the planner: tools "pay" "*_order"; read "/**/*.csv"
	// handed over: tools "get_order" "get_*_order"; read "/data/**/*.csv"
}

func TestHosts(t *testing.T) {
	m := compile(t, verdict.Scope{Hosts: []string{
		"API.Example.com.", "*.docs.example.com", "build.example.com:8443", "*.Bücher.example",
		"[0:0::1]:8080", "2001:DB8::1", "::ffff:10.0.0.1", "localhost:*",
	}})
	for _, c := range []struct {
		host          string
		port          int
		listed, exact bool
	}{
		{"api.example.com", 80, true, true},
		{"api.example.com", 443, true, true},
		{"api.example.com", 2222, false, false},
		{"api.example.com.example.net", 443, false, false},
		{"a.b.docs.example.com", 443, true, false},
		{"docs.example.com", 443, false, false},
		{"build.example.com", 8443, true, true},
		{"build.example.com", 443, false, false},
		{"www.xn--bcher-kva.example", 443, true, false},
		{"::1", 8080, true, true},
		{"::1", 80, false, false},
		{"2001:db8::1", 443, true, true},
		{"10.0.0.1", 80, true, true},
		{"localhost", 5432, true, true},
	} {
		assert.Equal(t, c.listed, m.Host(c.host, c.port), "%v", c)
		assert.Equal(t, c.exact, m.HostExactly(c.host, c.port), "%v", c)
	}
}

func TestHandoffGainsNoExactHost(t *testing.T) {
	wild := compile(t, verdict.Scope{Hosts: []string{"*"}})
	exact := compile(t, verdict.Scope{Hosts: []string{"localhost"}})
	for _, m := range []*verdict.Matcher{exact.Under(wild), wild.Under(exact)} {
		assert.True(t, m.Host("localhost", 80))
		assert.False(t, m.HostExactly("localhost", 80))
	}
	both := wild.Join(exact)
	assert.True(t, compile(t, both.Under(both).Scope()).HostExactly("localhost", 80))
}

func TestPaths(t *testing.T) {
	s, err := verdict.Scope{
		Read:  []string{"./data//**", "logs/{a,b}/[0-9]?.txt", "/etc/hosts", "../shared/*", "link/*.md", "kv:**"},
		Write: []string{"out/**", "mem:notes/*"},
	}.Anchor("/srv/[a]*{x}", func(path string) (string, error) { return strings.Replace(path, "link", "re?l", 1), nil })
	require.NoError(t, err)
	m := compile(t, s)
	for path, want := range map[string]string{
		"~/data": "r", "~/data/a/.b": "r", "~/data/a..b": "r", "~/database": "", "~/data/../x": "", "~": "",
		"/srv/ax/data": "", "~/logs/b/12.txt": "r", "~/logs/c/12.txt": "", "/etc/hosts": "r", "/etc/hosts/x": "",
		"/srv/shared/x": "r", "/srv/shared/x/y": "", "~/re?l/a.md": "r", "~/real/a.md": "", "~/link/a.md": "",
		"~/out/new/x": "rw", "mem:notes/a": "rw", "mem:notes/a/b": "", "mem:notes/..": "", "mem:other": "",
		"kv:a/b": "r", "data/a": "", "": "",
	} {
		path = strings.Replace(path, "~", "/srv/[a]*{x}", 1)
		assert.Equal(t, want != "", m.Read(path), path)
		assert.Equal(t, want == "rw", m.Write(path), path)
	}

	_, err = s.Anchor("/", func(string) (string, error) { return "", errors.New("too many links") })
	require.ErrorContains(t, err, "too many links")
}

func TestRelativePatternsDoNotCoverWhatIsOutside(t *testing.T) {
	all := compile(t, verdict.Scope{Read: []string{"**", "*/*"}})
	for _, path := range []string{"../x", "/etc/x", "mem:x", "a/../../x"} {
		_, ok := compile(t, verdict.Scope{Read: []string{path}}).Within(all)
		assert.False(t, ok, path)
	}
}

func TestCommandsAndVariables(t *testing.T) {
	s, err := verdict.Scope{
		Commands: []string{"git  status", "grep", "make test-*", "./build.sh -v", "bin/*"},
		Env:      []string{"LANG", "GOFLAGS=-mod=mod", "LC_*", "EMPTY="},
	}.Anchor("/my work", nil)
	require.NoError(t, err)
	m, unknown := compile(t, s), verdict.Unknown{Text: "$X"}

	assert.True(t, m.Command("git", []any{"status", unknown}))
	assert.True(t, m.Command("grep", nil))
	assert.True(t, m.Command("make", []any{"test-all"}))
	assert.True(t, m.Command("/my work/build.sh", []any{"-v"}))
	assert.True(t, m.Command("/my work/bin/x", nil))
	assert.False(t, m.Command("/my work/binx", nil))
	assert.False(t, m.Command("git", nil))
	assert.False(t, m.Command("git", []any{"statusx"}))
	assert.False(t, m.Command("git status", nil))
	assert.False(t, m.Command("make", []any{unknown}))

	assert.True(t, m.Variable("LANG", unknown))
	assert.True(t, m.Variable("LC_ALL", "C"))
	assert.True(t, m.Variable("GOFLAGS", "-mod=mod"))
	assert.True(t, m.Variable("EMPTY", ""))
	assert.False(t, m.Variable("EMPTY", unknown))
	assert.False(t, m.Variable("GOFLAGS", "-mod=mod -toolexec=x"))
	assert.False(t, m.Variable("lang", "C"))
}

func TestBadPatterns(t *testing.T) {
	one := func(text string) []string { return []string{"ok", text} }
	for want, s := range map[string]verdict.Scope{
		"it is empty":           {Tools: one(" ")},
		"ends with a space":     {Tools: one("a ")},
		"longer than 4096":      {Tools: one(strings.Repeat("a", 4097))},
		"control character":     {Delegates: one("a\n")},
		"ends in a backslash":   {Tools: one(`a\`)},
		"no scheme":             {Hosts: one("https://example.com")},
		"its port":              {Hosts: one("example.com:70000")},
		"part of its name":      {Hosts: one(".example.com")},
		"' ' cannot be part":    {Hosts: one("a b")},
		"no international name": {Hosts: one("bü*.example")},
		`write "data/**"`:       {Read: one("data/")},
		"~ is not expanded":     {Read: one("~/x")},
		"cannot follow":         {Write: one("a/*/../b")},
		"no character class":    {Read: one("a[b")},
		"never closed":          {Read: one("a{b")},
		"256 alternatives":      {Read: one(strings.Repeat("{a,b}", 40))},
		"leading words":         {Commands: one("ls | wc")},
		"NAME=value":            {Env: one("$HOME")},
	} {
		_, err := s.Compile()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), `"ok"`)
	}
}

func TestPatternLimits(t *testing.T) {
	long, braces := strings.Repeat("a", 4096), strings.Repeat("{a,b}", 8)
	m, err := verdict.Scope{Tools: []string{long}, Read: []string{"/" + braces}}.Compile()
	require.NoError(t, err)
	assert.True(t, m.Tool(long) && m.Read("/abababab"))
	_, err = verdict.Scope{Read: []string{"/{c," + braces + "}"}}.Compile()
	assert.ErrorContains(t, err, "more than 256 alternatives")
}

func TestTiers(t *testing.T) {
	names := func(n int) (list []string) {
		for i := range n {
			list = append(list, fmt.Sprint("n", i))
		}
		return list
	}
	for tier, n := range map[string][3]int{"T1": {4, 4, 6}, "t2": {6, 8, 12}, "T3": {8, 6, 12}, "T4": {12, 20, 30}, "T5": {20, 12, 30}} {
		sized := func(tools, resources, delegates int) error {
			return verdict.Scope{Tools: names(tools), Hosts: names(1), Read: names(resources - 1), Delegates: names(delegates)}.CheckTier(tier)
		}
		require.NoError(t, sized(n[0], n[1], n[2]))
		require.ErrorContains(t, sized(n[0]+1, n[1], n[2]), "tools")
		require.ErrorContains(t, sized(n[0], n[1]+1, n[2]), "resources")
		require.ErrorContains(t, sized(n[0], n[1], n[2]+1), "delegate")
	}
	for _, s := range []verdict.Scope{
		{Tools: []string{"**"}}, {Hosts: []string{"*.*:8080"}}, {Read: []string{"/**"}}, {Write: []string{"{a,**/*}"}},
		{Commands: []string{"*"}}, {Env: []string{"*"}}, {Delegates: []string{"*"}},
	} {
		require.ErrorContains(t, s.CheckTier("T5"), "bare wildcard", s)
	}
	require.NoError(t, verdict.Scope{Tools: []string{"get_*"}, Read: []string{"data/**"}}.CheckTier("T1"))
	require.ErrorContains(t, verdict.Scope{Read: []string{"{a,b,c,d,e}"}}.CheckTier("T1"), "resources")
	require.ErrorContains(t, verdict.Scope{}.CheckTier("T6"), "no tier")
}

var everyday = verdict.Scope{
	Tools: []string{"get_order", "read_customer", "refund", "send_email"}, Hosts: []string{"api.example.com", "*.docs.example.com"},
	Read: []string{"/srv/data/**/[a-z]*.csv"}, Write: []string{"/srv/out/**"}, Commands: []string{"git status"}, Env: []string{"LANG=C*"},
}

func TestMatchingAllocatesNothing(t *testing.T) {
	m, args, value := compile(t, everyday), []any{"status"}, strings.Repeat("C", 2)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		if !m.Tool("refund") || !m.Host("a.docs.example.com", 443) || !m.Read("/srv/data/a/b.csv") || !m.Command("git", args) || !m.Variable("LANG", value) {
			t.Fail()
		}
	}))
}

func BenchmarkMatch(b *testing.B) {
	m := compile(b, everyday)
	b.Run("tool", func(b *testing.B) {
		for b.Loop() {
			m.Tool("send_email")
		}
	})
	b.Run("host", func(b *testing.B) {
		for b.Loop() {
			m.Host("go.docs.example.com", 443)
		}
	})
	b.Run("path", func(b *testing.B) {
		for b.Loop() {
			m.Write("/srv/out/2027/report.md")
		}
	})
}
