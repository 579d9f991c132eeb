package main

import (
	"context"
	"errors"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/stilegate/stilegate/enforce"
)

// defineTool is genkit.DefineTool behind the gate. An error would end the
// generation, so a refusal is the tool's output, and a held call an interrupt.
func defineTool[In, Out any](g *genkit.Genkit, gate *enforce.Gate, name, about string, fn func(context.Context, In) (Out, error)) ai.Tool {
	gated := enforce.Tool(gate, name, fn)
	return genkit.DefineTool(g, name, about, func(ctx *ai.ToolContext, in In) (any, error) {
		out, err := gated(ctx, in)
		if refusal, ok := errors.AsType[*enforce.Refusal](err); ok && refusal.Held() {
			return nil, ai.InterruptWith(ctx, held{ID: refusal.ID})
		} else if ok {
			return refusal.Error(), nil
		}
		return out, err
	})
}

// held is an interrupt's metadata.
type held struct {
	ID string `json:"held"`
}
