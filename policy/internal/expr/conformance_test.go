package expr

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	_ "cel.dev/expr/conformance/proto2" // the suite's files hold these messages
	_ "cel.dev/expr/conformance/proto3"
	suite "cel.dev/expr/conformance/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/stilegate/stilegate/verdict"
)

// The outcomes of a case of the suite.
const (
	passedFast    = "passed on the fast path, without allocating"
	passedSlow    = "passed with cel-go's functions"
	passedRefused = "passed: an error is expected, and the checker gives it"
	sameAsCELGo   = "differs from the suite just as cel-go does"
	skipMessages  = "skipped: needs the suite's protobuf messages, or a container"
	skipLibrary   = "skipped: needs an extension that policies lack"
	skipUnchecked = "skipped: only runs unchecked, or does not evaluate"
	skipVariable  = "skipped: needs a variable with a dotted or reserved name"
	skipRefused   = "skipped: cel-go cannot compile or run it either"
)

var (
	messages   = regexp.MustCompile(`TestAllTypes|GlobalEnum|cel\.expr\.conformance`)
	identifier = regexp.MustCompile(`^\w+$`)
	libraries  = regexp.MustCompile(`^(bindings_ext|block_ext|encoders_ext|macros2|proto2_ext)/`)
)

func TestConformance(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "cel.dev/expr").Output()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "tests/simple/testdata/*.textproto"))
	require.NoError(t, err)
	counts := map[string]int{}
	for _, path := range files {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		var file suite.SimpleTestFile
		require.NoError(t, prototext.Unmarshal(text, &file), path)
		for _, section := range file.Section {
			for _, test := range section.Test {
				name := strings.TrimSuffix(filepath.Base(path), ".textproto") + "/" + section.Name + "/" + test.Name
				counts[conform(t, name, test)]++
			}
		}
	}
	for outcome, n := range counts {
		t.Logf("%5d %s", n, outcome)
	}
	assert.Greater(t, counts[passedFast], 900)
	assert.Greater(t, counts[passedFast]+counts[passedSlow]+counts[passedRefused], 1990)
}

func conform(t *testing.T, name string, test *suite.SimpleTest) string {
	switch {
	case libraries.MatchString(name):
		return skipLibrary
	case test.Container != "" || messages.MatchString(test.String()):
		return skipMessages
	case test.CheckOnly || test.GetUnknown() != nil || test.GetAnyUnknowns() != nil:
		return skipUnchecked
	}
	// The case's variables come from facts, and a macro gives each its name.
	source, a := test.Expr, &verdict.Action{Facts: map[string]any{}}
	for variable, binding := range test.Bindings {
		if !identifier.MatchString(variable) || strings.Contains(name, "/reserved_const/") {
			return skipVariable
		}
		v, err := cel.ProtoAsValue(oracle().CELTypeAdapter(), binding.GetValue())
		require.NoError(t, err, name)
		a.Facts[variable] = v
		source = fmt.Sprintf("[facts[%q]].map(%s, %s\n)[0]", variable, variable, source)
	}
	want := expectation(t, test)
	env := NewEnv(nil, nil)
	checked, err := env.Check(source)
	program, oracleErr := oracleProgram(source)
	switch {
	case err != nil && want == "error":
		return passedRefused
	case err != nil && test.DisableCheck:
		return skipUnchecked
	case err != nil:
		if oracleErr == nil { // a malformed literal, which plain cel-go finds only when it runs
			v, _, _ := program.Eval(oracleInput(a))
			assert.Equal(t, "error", show(v), "%s: %v", name, err)
		}
		return skipRefused
	}
	got, err := evaluate(env.Compile(checked), a)
	// Most cases are constant, so run them unfolded too.
	c := env.compiler()
	c.fold = false
	unfolded := c.expr(checked)
	again, _ := evaluate(unfolded, a)
	assert.Equal(t, got, again, name)

	if got != want {
		require.NoError(t, oracleErr, name)
		v, _, _ := program.Eval(oracleInput(a))
		assert.Equal(t, show(v), got, "%s: %s: %v", name, source, err)
		t.Logf("%s: the suite wants %s, cel-go gives %s", name, want, show(v))
		return sameAsCELGo
	}
	if unfolded.Fast() && allocations(func() { _, _ = unfolded.Bool(a, nil) }) == 0 {
		return passedFast
	}
	return passedSlow
}

func expectation(t *testing.T, test *suite.SimpleTest) string {
	if test.GetEvalError() != nil || test.GetAnyEvalErrors() != nil {
		return "error"
	}
	want := test.GetValue()
	if typed := test.GetTypedResult(); typed != nil {
		want = typed.Result
	}
	var v ref.Val = types.True
	if want != nil {
		var err error
		v, err = cel.ProtoAsValue(oracle().CELTypeAdapter(), want)
		require.NoError(t, err, test.Name)
	}
	return show(v)
}
