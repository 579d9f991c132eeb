package evidence

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stilegate/stilegate/audit"
)

// each visits the entries that match q, without their content.
func each(ctx context.Context, s audit.Storage, q audit.Query, visit func(*audit.Entry) error) error {
	q.Secret, q.Unmasked = nil, true
	for e, err := range audit.Read(ctx, s, q) {
		if err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return fmt.Errorf("entry %d: %w", e.Index, err)
		}
	}
	return nil
}

// bodyOf reads an event's body. One that was too long for the log leaves to as it is.
func bodyOf(e *audit.Entry, to any) error {
	if raw, ok := e.Event.Body.(json.RawMessage); ok {
		return json.Unmarshal(raw, to)
	}
	return nil
}

// entry returns the value under key, which it first makes if there is none.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}
