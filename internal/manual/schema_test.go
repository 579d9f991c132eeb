package manual_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/stilegate/stilegate/policy"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(root, "docs", "policy.schema.json"))
	require.NoError(t, err)
	return schema
}

// validate goes by way of JSON, in which YAML's times are strings, as they are to an editor.
func validate(t *testing.T, schema *jsonschema.Schema, source string) error {
	var doc any
	require.NoError(t, yaml.Unmarshal([]byte(source), &doc))
	text, err := json.Marshal(doc)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &doc))
	return schema.Validate(doc)
}

func TestEveryPolicyFilePassesTheSchema(t *testing.T) {
	schema, found := compileSchema(t), 0
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || name == "bin" || name == "dist"):
			return fs.SkipDir
		case path.Ext(name) == ".yaml":
			found++
			assert.NoError(t, validate(t, schema, read(t, filepath.Join(root, name))), name)
		}
		return nil
	}))
	assert.NotZero(t, found)
}

func TestTheSchemaAndTheLoaderRefuseTheSameSlips(t *testing.T) {
	schema := compileSchema(t)
	for _, source := range []string{
		`{default: allow}`,
		`{name: a, rule: []}`,
		`{name: a, rules: [{id: r}]}`,
		`{name: a, rules: [{id: r, verdict: block}]}`,
		`{name: a, roles: {r: {tool: [x]}}}`,
		`{name: a, budgets: [{id: b, cap: -1, per: task}]}`,
		`{name: a, tools: {t: {args: {n: float}}}}`,
		`{name: a, quorum: 4}`,
	} {
		_, err := policy.Compile([]byte(source))
		assert.Error(t, err, source)
		assert.Error(t, validate(t, schema, source), source)
	}
}

// nonsense is near to no key or word, so the loader answers it with all that it would take.
const nonsense = "zzzzzzzzzzzzzzzz"

// A place makes a policy that has a value at one place, and nothing else.
type place func(value any) any

func (p place) under(key string) place {
	return func(value any) any { return p(map[string]any{key: value}) }
}

// offered returns what the loader would take in place of the nonsense in value.
func (p place) offered(t *testing.T, value any) (words []string, source string) {
	text, err := json.Marshal(p(value))
	require.NoError(t, err)
	_, err = policy.Compile(text)
	var problems policy.Problems
	require.ErrorAs(t, err, &problems)
	for _, problem := range problems {
		if list, ok := strings.CutPrefix(problem.Fix, "use one of "); ok && strings.Contains(problem.Message, nonsense) {
			list, _, optional := strings.Cut(list, `, with "?"`)
			for word := range strings.SplitSeq(list, ", ") {
				if words = append(words, word); optional {
					words = append(words, word+"?")
				}
			}
		}
	}
	return words, string(text)
}

func TestTheSchemaHasTheLoadersKeysAndWords(t *testing.T) {
	compared := 0
	var walk func(s *jsonschema.Schema, at place)
	walk = func(s *jsonschema.Schema, at place) {
		if s.Ref != nil {
			walk(s.Ref, at)
		}
		for _, form := range s.AnyOf {
			walk(form, at)
		}
		if item, ok := s.Items.(*jsonschema.Schema); ok {
			walk(item, func(value any) any { return at([]any{value}) })
		}
		if value, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
			walk(value, at.under("any"))
		}
		if s.Enum != nil {
			var words []string
			for _, word := range s.Enum.Values {
				words = append(words, strings.ToLower(word.(string)))
			}
			want, source := at.offered(t, nonsense)
			assert.ElementsMatch(t, want, words, source)
		}
		if s.Properties != nil {
			compared++
			want, source := at.offered(t, map[string]any{nonsense: 1})
			assert.ElementsMatch(t, want, slices.Collect(maps.Keys(s.Properties)), source)
			assert.Equal(t, false, s.AdditionalProperties, source)
		}
		for key, value := range s.Properties {
			walk(value, at.under(key))
		}
	}
	walk(compileSchema(t), func(value any) any { return value })
	assert.Greater(t, compared, 1)
}
