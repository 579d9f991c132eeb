//go:build unix

package canon

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"

	"github.com/stilegate/stilegate/verdict"
)

// tree makes files ("a/b"), folders ("a/") and links ("a -> b") in a new root, whose bin is the PATH.
func tree(t testing.TB, entries ...string) *Resolver {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := root + "/" + name
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			require.NoError(t, os.Symlink(strings.ReplaceAll(target, "ROOT", root), path))
		} else if !strings.HasSuffix(name, "/") {
			require.NoError(t, os.WriteFile(path, nil, 0o755))
		}
	}
	r, err := NewResolver(root, root+"/bin")
	require.NoError(t, err)
	return r
}

// outline spells what must be listed for a call to pass, with ? for what is unknown.
func outline(r *Resolver, call Call) string {
	var parts []string
	for _, s := range call.Steps {
		var words []string
		switch s.Tool {
		case verdict.Exec:
			for _, arg := range s.Argv {
				text, known := arg.(string)
				words = append(words, map[bool]string{true: text, false: "?"}[known])
			}
			if s.Why != "" {
				words = []string{"?"}
			}
		case verdict.HTTP:
			words = []string{"connect", s.Args()["url"].(string)}
		default:
			words = []string{map[string]string{verdict.FileRead: "<", verdict.FileWrite: ">"}[s.Tool] + map[bool]string{true: "?", false: s.Path}[s.Path == ""]}
		}
		if part := strings.ReplaceAll(strings.Join(words, " "), r.root+"/", ""); !s.Incidental && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	for _, v := range call.Env {
		parts = append(parts, v.Name+"="+map[bool]string{true: v.Value, false: "?"}[v.Known])
	}
	return strings.Join(parts, "; ")
}

func outlines(t *testing.T, cases [][2]string) {
	t.Helper()
	r := tree(t, "bin/git", "bin/rm", "bin/bash", "own/git", "own/bash", "same -> bin", "del -> bin/rm", "deep/er/", "short -> deep/er")
	for _, c := range cases {
		call, err := r.Expand(verdict.Exec, map[string]any{"command": c[0]})
		if assert.NoError(t, err, c[0]) {
			assert.Equal(t, c[1], outline(r, call), c[0])
		}
	}
}

func TestEverydayCommands(t *testing.T) {
	outlines(t, [][2]string{
		{`git diff | grep "a|b" 2>&1`, `git diff; grep a|b`},
		{`g\it 'sta'"tus" "\$x\q"; echo $'a\tb'`, "git status $x\\q; echo a\tb"},
		{`for f in *.go; do grep x "$f"; done`, `grep x ?`},
		{"git commit -m \"$(cat <<'EOF'\nDon't run `make` (yet)\n\nEOF\n)\"", `cat; git commit -m ?`},
		{"cat > out/a <<EOF\nuser $USER\n\\$(no) $(id)\nEOF\nls", `>out/a; id; cat; ls`},
		{"cat <<-EOF\n\ta\n\tEOF", `cat`},
		{"cat <<EOF\nEOF\nls", `cat; ls`},
		{"cat <<'A' <<B\n\na\\\nA\n\\\nb\\\nc\nB", `cat`},
		{"set -euo pipefail\n[ -f x ] && ls || true; :", `ls`},
		{`[ -n "$a" -a "$a" = "$b" ]; [ $? -ne 0 ] && exit 1; [[ $a == x* && -d $b ]]`, ``},
		{`while IFS= read -r line; do echo "$line"; done < in`, `<in; echo ?`},
		{`i=0; while (( i < 3 )); do i=$((i+1)); let j++; done; echo "${a[i]}" ${#b} "${c:1:2}"`, `echo ? ? ?`},
		{`n=$(ls | wc -l); [[ $n -gt 0 ]]; for i in {1..3} $(seq 1 $n); do echo $((i*2)); done`, `ls; wc -l; seq 1 ?; echo ?`},
		{`f() { local x="$1" y; git add "$x"; return 0; }; f a`, `git add ?`},
		{`f() { local n=$(wc -l <in); ((n++)); }; f`, `<in; wc -l`},
		{`for i in "${!a[@]}"; do printf "${a[$i]}\n"; done; ((x = $(ls | wc -l | tr -d ' ')))`, `printf ?; ls; wc -l; tr -d  `},
		{`a=(1 2 3); for x in "${a[@]}"; do echo $((x)); done`, `echo ?`},
		{`ls >/dev/null 2>/dev/stderr </dev/null >&2 &>/dev/null 3>&-`, `ls`},
		{`diff <(sort a) <(sort b) > >(cat)`, `cat; sort a; sort b; diff ? ?`},
		{`mkdir -p a/{b,c} ~/x {} @{u} HEAD~1 a[`, `mkdir -p a/b a/c ? {} @{u} HEAD~1 a[`},
		{`command -v go >/dev/null && time go build; sleep 1 & wait $!`, `go build; sleep 1`},
		{`printf '%s\n' "$a"; printf "Hi $a"; printf -- '- x'`, `printf %s\n ?; printf ?; printf -- - x`},
		{`case "$1" in a|b) ls;; *) pwd;; esac # rm`, `ls; pwd`},
		{`d=src; find $d "$e" -name '*.go' -exec grep -l "$p" {} +`, `find ? ? -name *.go -exec grep -l ? {} +; grep -l ? ?`},
		{"echo `echo \\`id\\``", `id; echo ?`},
		{"ls \\\n  -l\r\n", "ls -l\r"},
		{`echo "${x:-'a'}" ${y//$'\n'/ }`, `echo ? ?`},
	})
}

func TestSubstitutionsAnywhere(t *testing.T) {
	for _, command := range []string{
		`echo "$(rm x)"`, "echo `rm x`", `x=$(rm x)`, `echo ${a:-$(rm x)}`, `echo ${a/b/$(rm x)}`, `echo $(( $(rm x) ))`,
		`echo ${a[$(rm x)]}`, `a=(1 $(rm x))`, `cat <(rm x)`, `ls > $(rm x)`, `cat <<< $(rm x)`, "cat <<E\n$(rm x)\nE",
		`[[ -f $(rm x) ]]`, `case $(rm x) in a) ;; esac`, `case a in $(rm x)) ;; esac`, `for a in $(rm x); do :; done`,
		`for ((i=$(rm x);;)); do :; done`, `export a=$(rm x)`, `f() { rm x; }`, `exit; rm x`, `! rm x &`, `coproc rm x`,
		`false && rm() { :; }; rm x`, `(rm() { :; }); rm x`, `rm() { :; }; command rm x`, `rm() { :; }; bash -c 'rm x'`,
		`rm() { :; } | cat; rm x`, `bash -c '{rm,x}'`, "echo a\r#; rm x", "echo \\\r\nrm x", `trap 'rm x' EXIT`, `alias a='rm x'`,
		"bash <<E\nrm x\nE", `sh <<< 'rm x'`, `eval rm x`, "bash <<-E\n\tcat <<X\n\tX\n\trm x\n\t: <<X\nX\nE", `./del x`,
	} {
		r := tree(t, "bin/rm", "del -> bin/rm")
		call, err := r.Expand(verdict.Exec, map[string]any{"command": command})
		require.NoError(t, err, command)
		assert.True(t, slices.ContainsFunc(call.Steps, func(s Step) bool { return slices.Equal(s.Argv, []any{"rm", "x"}) }), command)
	}
}

func TestWrappers(t *testing.T) {
	outlines(t, [][2]string{
		{`bash -lc 'LANG=C git log -3'`, `git log -3; LANG=C`},
		{`sh -eo pipefail -c 'ls "$1"' sh a`, `ls ?`},
		{`bash run.sh`, `bash run.sh`},
		{`bash --version`, `bash --version`},
		{`env -i A=1 nice -n 5 nohup ls`, `env -i A=1 nice -n 5 nohup ls; nice -n 5 nohup ls; nohup ls; ls; A=1`},
		{`timeout -s KILL --kill-after=1 5 ls`, `timeout -s KILL --kill-after=1 5 ls; ls`},
		{`sudo -u root -- ls`, `sudo -u root -- ls; ls`},
		{`xargs -0n1 git`, `xargs -0n1 git; git ?`},
		{`xargs -I% mv % b`, `xargs -I% mv % b; mv ? b`},
		{`xargs`, `xargs; echo ?`},
		{`find . -exec ls {} \; -ok rm \;`, `find . -exec ls {} ; -ok rm ;; ls ?; rm`},
		{`exec ls`, `exec ls; ls`},
		{`watch -n1 'ls | wc'`, `watch -n1 ls | wc; ls; wc`},
		{`env -C deep sh -c 'ls >a'`, `env -C deep sh -c ls >a; >deep/a; ls`},
		{`. env.sh`, `. env.sh`},
		{`set; export -p`, `set; export -p`},
	})
}

func TestPrograms(t *testing.T) {
	outlines(t, [][2]string{
		{`bin/git status; same/git log`, `git status; git log`},
		{`./git status; own/git log`, `git status; own/git log`},
		{`own/bash -c ls`, `own/bash -c ls; ls`},
		{`PATH=own git log; git status`, `own/git log; git status; PATH=own`},
		{`export PATH=$PATH:own; git log`, `git log; PATH=?`},
		{`PATH=$x; git log`, `?; PATH=?`},
		{`unset PATH; git log`, `?; PATH=?`},
		{`PATH=none git log`, `?; PATH=none`},
	})
	r := tree(t)
	call, err := r.Expand(verdict.Exec, map[string]any{"argv": []any{"./git", "$x"}, "dir": "a", "note": true})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"program": r.root + "/a/git", "argv": []any{r.root + "/a/git", "$x"}, "dir": r.root + "/a", "note": true,
	}, call.Steps[0].Args())
}

func TestFolders(t *testing.T) {
	outlines(t, [][2]string{
		{`cd a && : >f`, `cd a; >a/f`},
		{`cd a; : >f`, `cd a; >a/f; >f`},
		{`cd a || : >f`, `cd a; >f`},
		{`cd a || exit 1; : >f`, `cd a; >a/f`},
		{`set -e; cd a; : >f`, `cd a; >a/f`},
		{`set -e; { cd a; : >f; } || :`, `cd a; >a/f; >f`},
		{`(cd a); cd b | :; : >f`, `cd a; cd b; >f`},
		{`cd a && cd - && : >f`, `cd a; cd -; >f`},
		{`cd short/.. && : >f`, `cd short/..; >f; >deep/f`},
		{`cd "$d" && : >f`, `cd ?; >?`},
		{`f() { cd a; }; f; : >f`, `cd a; >a/f; >f`},
		{`while :; do : >f; cd a; done`, `>f; cd a; >a/f; >a/a/f; >?`},
		{`: >/proc/self/cwd/f`, `>?`},
		{`: 1<in >/dev/stdout`, `<in; >?`},
		{`: <>f >>g >|h &>i >&j`, `<f; >f; >g; >h; >i; >j`},
		{`: </dev/tcp/example.com/25`, `connect http://example.com:25; </dev/tcp/example.com/25`},
	})
}

func TestVariables(t *testing.T) {
	outlines(t, [][2]string{
		{`a=1; B=2; c=3 ls`, `ls; B=2; c=3`},
		{`a=1; export a b=2`, `a=1; a=?; b=2`},
		{`https_proxy=x`, `https_proxy=x`},
		{`set -a; a=1`, `a=1`},
		{`read A; for B in 1; do :; done; : ${C:=1} $((D=1)); printf -v E x`, `printf -v E x; A=?; B=1; C=?; D=?; E=?`},
		{`declare -x "a=1"`, `a=1`},
	})
}

// Each of these makes a shell run something that is not written as a command.
func TestHiddenCommandsAreUnknown(t *testing.T) {
	const x = `x='a[$(rm)]'; `
	r := tree(t)
	for _, command := range []string{
		`$TOOL status`, `r* x`, `echo rm | sh`, `sh -c "$x"`, `eval "$x"`, `sh /dev/stdin`, `. <(echo rm)`, `bash -ic ls`,
		`xargs -I{} sh -c 'ls {}'`, `xargs sh -c`, `xargs env`, `find . -exec {} \;`, `timeout $t ls`, `env -S 'rm x'`, `sudo -s`,
		`find $(cat f)`, `d='. -exec rm ;'; find $d`, `find "$a" rm \;`, `exec -a rm ls`, `hash -p /bin/rm ls`, `set -k`, `set $x`,
		x + `echo $((x))`, x + `y=$x; ((y))`, x + `[[ $x -eq 1 ]]`, x + `echo ${b[x]}`, x + `echo ${b:x}`, x + `echo ${!x}`,
		x + `echo ${x@P}`, x + `[ -v "$x" ]`, x + `[[ -v $x ]]`, x + `read "$x"`, x + `printf -v "$x" 1`, x + `unset "$x"`,
		x + `declare "$x=1"`, x + `declare -i y=x`, x + `declare -n y=$x`, x + `RANDOM=$x`, x + `let y=x`, x + `[ $x ]`,
		x + `printf "$x" 1`, x + `wait -p "$x"`, x + `b=([x]=1)`, `: 'a[$(rm)]'; echo $((_))`, `read n; echo $((n))`,
		`wc() { echo x; }; echo $(( $(wc -l) ))`, `declare -a a="$x"`, `a=(); declare a='($(rm))'`, `mapfile -C rm a`,
		`PS4='$(rm)'; set -x`, `rm() { :; }; unset -f rm; rm`, `ls >&'$(rm)'`, `trap 'cd a' DEBUG`, `echo {$,}{x@P}`,
		`sh -c 'ls &>/dev/null rm'`, `sh -c '((rm))'`, `sh -c '[[ a || rm ]]'`, `sh -c "echo \$'a\\'; rm #'"`, `zsh -c 'ls *(e:rm:)'`,
		"echo \"$\\\n(rm)\"", `echo "${a:-'$(rm)'}"`, `echo ${a:-<(rm)}`, `echo @($(rm))`, "echo `echo '`;rm;`'`",
		"cat <<E\n$(echo '\nE\nrm\n')\nE", "cat <<EOF\nE\\\nOF\nrm\nEOF", "echo $(cat <<E\nE)\nrm\nE\n)", `echo $(( '$(rm)' ))`,
		`printf %n PATH`, `printf "a$f" PATH`, `echo rm | sh -V`, `echo rm | sh -sc ls`, `find . "$a" {} \;`, `ls &>/dev/null rm`, `>&-rm ls`, "echo $(cat <<E; env\nE\nrm)",
		`echo "${a:-"$\(rm)"}"`, `echo "${a:-"$"(rm)}"`, `declare -A m; for k in "${!m[@]}"; do ((k)); done`,
		"cat <<'E'#; rm\nE", "cat <<E'#'#; rm\nE#",
		"ls # a\\\nrm", "ls >f # a\\\nrm", "x=1 # a\\\nrm", "echo $(ls # a\\\nrm\n)", "if ls # a\\\nrm; then :; fi", "ls a\\\\\\\nb",
	} {
		if call, err := r.Expand(verdict.Exec, map[string]any{"command": command}); err == nil {
			assert.Contains(t, strings.Split(outline(r, call), "; "), "?", command)
		}
	}
}

func quoted(script string) string { return "'" + strings.ReplaceAll(script, "'", `'\''`) + "'" }

func TestACommandMayBeRunByDash(t *testing.T) {
	r := tree(t, "bin/rm", "bin/bash")
	unknown := func(command string) bool {
		call, err := r.Expand(verdict.Exec, map[string]any{"command": command})
		require.NoError(t, err, command)
		return slices.ContainsFunc(call.Steps, func(s Step) bool { return s.Why != "" })
	}
	for _, command := range []string{
		`((rm -rf / x))`, `((bin/rm -x))`, `((x=1 /bin/rm))`, `((1 || rm))`, `((n > notes))`, `[[ a || rm == x ]]`, `[[ a || $p == x ]]`,
		`[[ a > notes ]]`, `[[ a =~ b|rm ]]`, "[[\nrm ]]", `! [[ a && rm == x ]]`, `true || [[ a && rm == x ]]`, `[[ a || ! -f b && rm ]]`,
		`rm() { :; }; time rm x`, "function rm\n{ :; }\nrm x", "{\nfunction rm { :\n}\nrm x\n}", `x+=/../bin/rm`, `x+=$y`,
		`env -u {a,ls} rm x`, `eval $'cat <<E\n; rm x\nE'`, `: >$'out'/a`, `ls 10>f`, `find {a,-name} -name -exec ls {} +`,
	} {
		assert.True(t, unknown(command), command)
		assert.False(t, unknown("bash -c "+quoted(command)), command)
	}
	for _, command := range []string{
		`[[ -f a && $x == y ]]`, `[[ -z $x || ! -d $y ]]`, `[[ $x =~ ^(a|b)$ ]]`, `((i++)); ((n += 2)); (( $# > 0 && i <= n ))`,
		`a+=("$x"); n+=1`, `time ls`, "function f {\nls\n}\nf", `mkdir a/{b,c}; printf $'a\n'; IFS=$'\n' read x`, `pushd a; popd`,
		`find src/{a,b} -name x`,
	} {
		assert.False(t, unknown(command), command)
	}
}

func TestOperands(t *testing.T) {
	r := tree(t, "state/key", "link -> state/key", "sub/")
	t.Setenv("HOME", r.root)
	names := func(command string) bool {
		call, err := r.Expand(verdict.Exec, map[string]any{"command": command})
		require.NoError(t, err)
		found := false
		require.True(t, call.Operands(true, func(path string) { found = found || path == r.root+"/state/key" }))
		return found
	}
	for _, command := range []string{
		`cat state/key`, `cat link`, `cd sub; cat ../state/key`, `cat st*/k?y`, `cat ~/state/key`, `cat "$PWD/link"`, `dd if=link`,
		`tar --file=link`, `sort -olink`, `curl -d @link`, `f=link; cat $f`, `for f in l*; do cat "$f"; done`, `cat {a,link}`,
		`echo link | xargs cat`, `sh -c 'cat "$1"' sh link`, `cd "$d"; cat link`, `: > ~/link`, `timeout 1 cat link`,
	} {
		assert.True(t, names(command), command)
	}
	for _, command := range []string{`cat 'st*/key'`, `echo link >> .gitignore`, `cd sub && cat link`, `ls .`} {
		assert.False(t, names(command), command)
	}
}

func TestBadCommandsNameTheCauseAndNoContent(t *testing.T) {
	r := tree(t)
	command := func(text string) map[string]any { return map[string]any{"command": text} }
	for cause, list := range map[string][]map[string]any{
		"line 1, column 6: a quote": {command(`echo "secret`)},
		"here-document":             {command("cat <<secret\n")},
		"not both":                  {{"command": "secret", "argv": []any{"a"}}},
		"give a command":            {{}, command(" "), {"argv": []any{}}, {"argv": "secret"}},
		"argv[1]":                   {{"argv": []any{"secret", int64(1)}}},
		"derives":                   {{"command": "secret", "Program": "ls"}},
		"letter case":               {{"command": "ls", "COMMAND": "secret"}},
		"NUL":                       {command("secret\x00")},
		"longer":                    {command(strings.Repeat("secret", maxCommand))},
		"actions":                   {command(strings.Repeat("a;", maxSteps+1)), command("f(){ : '" + strings.Repeat("secret", 1<<19) + "'; };" + strings.Repeat("f;", 5000)), command("a(){ :;:;:;:; }; b(){ a;a;a;a;a;a;a;a;a; }; c(){ b;b;b;b;b;b;b;b; }; d(){ c;c;c;c;c;c; }; d;d;d;d;d;d;d")},
		"nested": {
			command(`:(){ :|:& };:`), command(strings.Repeat("( ", 1<<20)), command(strings.Repeat("$(", 1<<20)),
			command(strings.Repeat("a|", 1<<16) + "a"), command("((" + strings.Repeat("1+", 1<<16) + "1))"),
		},
	} {
		for _, args := range list {
			_, err := r.Expand(verdict.Exec, args)
			require.ErrorContains(t, err, cause)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func withoutFiles(t testing.TB) *Resolver {
	r := tree(t)
	r.files.lstat = func(string) (fs.FileInfo, error) { return nil, fs.ErrNotExist }
	r.files.readDir = func(string) ([]fs.DirEntry, error) { return nil, fs.ErrNotExist }
	return r
}

func FuzzCommand(f *testing.F) {
	for _, script := range slices.Concat(scripts, typical) {
		f.Add(script)
	}
	r := withoutFiles(f)
	f.Fuzz(func(t *testing.T, command string) {
		call, err := r.Expand(verdict.Exec, map[string]any{"command": command})
		if err != nil {
			return
		}
		require.NotEmpty(t, call.Steps)
		for _, s := range call.Steps {
			require.NotEmpty(t, s.Args())
		}
		call.Operands(true, func(path string) { require.True(t, filepath.IsAbs(path), path) })
	})
}

var typical = []string{
	`git status`,
	`git diff --stat HEAD | grep -v _test | head -20`,
	`cd src && go test -run TestParse ./... > out/test.txt 2>&1`,
	`for f in *.go; do grep -n TODO "$f"; done`,
	"git commit -m \"$(cat <<'EOF'\nFix the parser\n\nIt dropped the last line.\nEOF\n)\"",
}

func BenchmarkCommand(b *testing.B) {
	r := withoutFiles(b)
	for _, command := range typical {
		name, args := strings.Join(strings.Fields(command)[:2], "_"), map[string]any{"command": command}
		b.Run(name+"/parse", func(b *testing.B) {
			parser := syntax.NewParser()
			for b.Loop() {
				if _, err := parser.Parse(strings.NewReader(command), ""); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/expand", func(b *testing.B) {
			for b.Loop() {
				if _, err := r.Expand(verdict.Exec, args); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// scripts use the programs a, b, c and no (which fails), the folder d and the file in.
var scripts = []string{
	`a 1 | b "2 3" && c 'x' || no`, `a \; b\ c "\a\"\$" $'\t\x41' '\'`, `a >f 2>>g <in; b &>h`, "a x # c\nb y",
	`cd d; a >f`, `cd none; a >f`, `cd d && cd d && a >f; b >g`, `set -e; cd d; a >f`, `cd d || exit; a >f`, `! cd d && a >f`,
	`for x in 1 2; do a $x; no || break; done; b >g`, `f() { a; } && cd d; b >f`, `f() { cd d; return; }; f; a >f`, `if no; then a; elif cd d; then b >f; else c; fi`,
	`case x in x) cd d;& y) a >f;; esac`, `(cd d; a); { b; } >f`, `no && a() { b; }; a`, `trap 'a >f' EXIT; cd d`,
	`a "$(b "$(c)")"`, "a `b 'c'` \"`b \\`c\\``\"", `a ${x:-$(b)} "${x:-"$(c)"}" ${x#'c'}`, `x=2; a $((x+1)) "${y[x]}" ${x:0:1}`,
	"a <<E\n$(b) 'c' \\$(c)\nc\nE\nb", "a <<'E'\n$(c)\nc\nE\nb", "a <<-E | b\n\tc\n\tE\n", "a \"$(b <<'E'\nc ')\nE\n)\"", "a <<E <<'F'\nc\nE\nc\nF",
	`a {1,2}x y{,z} i* '{c,c}'`, `[[ $(a) == c* && x =~ (c|c) ]] || b`, `[ -f in ] && a; x=(c "$(b)"); export y=c`, `a <(b) <<<c`,
	`x[1]=c y+=c; a ${x[1]} ${#x} ${y%%c} ${y^c} "${y:+c}" $[1]`, `(( x = 1 )); for ((x=0; x<1; x++)); do a; done; let y=1`,
	`2>&1 >&2 3<&- a c <>f >|g`, `function f { a; }; time -p f; declare x=c; ! b`, `a $"c" "$" $ c$ \# c#c "${x:-\}}" ${x:-\'c}`,
	"a <<E; b \"c\nc\"\n${x:-c}\\\nc\nE", "a $(case c in c) b;; esac # c\n) $( (b) )", "a &&\n\n b |\n c \\\n c",
	"a $(b <<E | c\nc\nE\n) $(b; c)", `a $(if b; then c; fi; for x in c; do b & done) $(b >f && c)`,
	`bash -c 'a "$1" >f' c c`, `eval 'cd d;' a; b >f`, `env -C d x=1 timeout 5 nice -n 1 a c`, `xargs -I% a % c <in`, `xargs -n 1 a <in`,
	`find in -exec a {} \; -exec b c {} +`, `command a; builtin cd d; exec b >f`, "bash <<'E'\na >f\nE", `while read -r x; do a "$x"; done <in`,
}
