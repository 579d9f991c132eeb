package mcp

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// compileSchema returns the check of a tool's arguments. A schema that names no
// draft is read by the newest that it is valid in. It can refer to nothing outside itself.
func compileSchema(schema any) (fits func(args map[string]any) error, failure error) {
	if object, _ := schema.(map[string]any); object["type"] != "object" {
		return nil, errors.New(`its type must be "object"`)
	}
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		const name = "mcp:///schema"
		c := jsonschema.NewCompiler()
		c.DefaultDraft(draft)
		c.UseLoader(jsonschema.SchemeURLLoader{})
		c.UseRegexpEngine(compilePattern)
		if err := c.AddResource(name, schema); err != nil {
			return nil, err
		}
		compiled, err := c.Compile(name)
		if err == nil {
			return func(args map[string]any) error { return brief(compiled.Validate(args)) }, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

// compilePattern leaves to the server a pattern that Go cannot match in linear
// time, such as the look-aheads that schema generators write for an email address.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		return compiled, nil
	}
	return regexp.MustCompile(""), nil
}

// brief puts a validation error on one short line, without the schema's address.
func brief(err error) error {
	if err == nil {
		return nil
	}
	const most = 2000
	_, text, _ := strings.Cut(err.Error(), "\n- ")
	text = strings.ReplaceAll(cmp.Or(text, err.Error()), "\n", " ")
	return errors.New(strings.ToValidUTF8(text[:min(len(text), most)], ""))
}
