package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// schemas holds what is compiled from one tool's schema.
type schemas struct {
	of       *sdk.Tool
	fits     func(map[string]any) error
	defaults *jsonschema.Resolved // nil if there are none
}

// schemaOf asks the server for the tool each time, since it may have been replaced.
func (m *middleware) schemaOf(ctx context.Context, req *sdk.CallToolRequest) (*schemas, error) {
	for page := new(sdk.ListToolsParams); ; {
		result, err := m.next(ctx, "tools/list", &sdk.ListToolsRequest{Session: req.Session, Params: page, Extra: req.Extra})
		list, ok := result.(*sdk.ListToolsResult)
		if err != nil || !ok {
			return nil, errors.Join(errors.New("the server does not list its tools"), err)
		}
		for _, t := range list.Tools {
			if t.Name == req.Params.Name {
				return m.compiled(t)
			}
		}
		if page.Cursor = list.NextCursor; page.Cursor == "" {
			return nil, unknown("tool", req.Params.Name)
		}
	}
}

func (m *middleware) compiled(t *sdk.Tool) (*schemas, error) {
	if known, ok := m.schemas.Load(t.Name); ok && known.(*schemas).of == t {
		return known.(*schemas), nil
	}
	text, err := json.Marshal(t.InputSchema)
	if err != nil {
		return nil, err
	}
	s := &schemas{of: t}
	if s.fits, err = compileSchema(canon.Result(text)); err != nil {
		return nil, err
	}
	// The SDK applies defaults with this library, and cannot where it fails.
	if schema := new(jsonschema.Schema); bytes.Contains(text, []byte(`"default"`)) && json.Unmarshal(text, schema) == nil {
		s.defaults, _ = schema.Resolve(nil)
	}
	m.schemas.Store(t.Name, s)
	return s, nil
}

// withDefaults leaves arguments that cannot be read as they are, for the gate to refuse.
func (s *schemas) withDefaults(given json.RawMessage) any {
	if s.defaults == nil {
		return given
	}
	_, args, err := canon.Args(given)
	if err != nil || s.defaults.ApplyDefaults(&args) != nil {
		return given
	}
	return args
}
