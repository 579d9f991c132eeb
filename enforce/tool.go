package enforce

import (
	"bytes"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
)

// Tool returns fn behind the gate. The input is judged as JSON, and fn gets
// what the judged bytes decode to, so it never sees a field that the rules did
// not. A struct, map or json.RawMessage is the call's args; any other input,
// such as a string, is args.input. The output is the call's result: as it is
// if it is text, and otherwise as JSON.
func Tool[In, Out any](g *Gate, name string, fn func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	if !isObject(reflect.TypeFor[In]()) {
		return scalarTool(g, name, fn)
	}
	return objectTool(g, name, fn)
}

func isObject(t reflect.Type) bool {
	if t.Kind() != reflect.Interface && t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return false // such as a time.Time
	}
	switch t.Kind() {
	case reflect.Pointer:
		return isObject(t.Elem())
	case reflect.Struct, reflect.Map, reflect.Interface:
		return true
	}
	return t == reflect.TypeFor[json.RawMessage]()
}

func scalarTool[In, Out any](g *Gate, name string, fn func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	type args struct {
		Input In `json:"input"`
	}
	gated := objectTool(g, name, func(ctx context.Context, a args) (Out, error) { return fn(ctx, a.Input) })
	return func(ctx context.Context, in In) (Out, error) { return gated(ctx, args{in}) }
}

func objectTool[In, Out any](g *Gate, name string, fn func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (none Out, _ error) {
		c, judged := borrowCall(name, in), new(input[In])
		defer c.giveBack()
		c.adapter = judged
		if err := c.begin(ctx, g); err != nil {
			return none, err
		}
		out, err := fn(c.ctx, judged.value)
		withheld, err := c.end(new(outcomeOf(out, err)))
		if withheld {
			return none, err
		}
		return out, err
	}
}

// An input is what a tool's judged arguments decode to.
type input[In any] struct {
	asGiven
	value In
}

func (in *input[In]) prepare(c *call) error {
	var err error
	if exact := canon.NeedsExact(c.Action.Args); exact || c.Changed {
		decoder := json.NewDecoder(bytes.NewReader(c.Judged))
		if exact {
			decoder.UseNumber() // a float64 would round it to a number that was not judged
		}
		if c.Changed {
			decoder.DisallowUnknownFields() // the tool would run without the condition
		}
		err = decoder.Decode(&in.value)
	} else {
		err = json.Unmarshal(c.Judged, &in.value)
	}
	if err != nil {
		// The decoder's own message may quote an argument, which may be labelled.
		c.Tighten(guard.BadArgs(fmt.Errorf("as judged, they do not fit the tool's input, a %T", in.value)))
	}
	return nil
}
