// Package facts holds what the host program tells the rules: fixed for a
// session, or fetched as it changes.
package facts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// A Set is facts as rules see them, and as JSON for the log. The zero Set is
// empty. Neither form may be changed.
type Set struct {
	Values map[string]any
	JSON   json.RawMessage
}

// New copies facts as JSON values.
func New(given map[string]any) (Set, error) {
	if len(given) == 0 {
		return Set{}, nil
	}
	raw, value, err := canon.Exact(given)
	if err != nil {
		return Set{}, fmt.Errorf("the facts are not JSON values: %w", err)
	}
	return Set{value.(map[string]any), raw}, nil
}

// Parse reads a JSON object, or nil, and keeps no hold on raw.
func Parse(raw json.RawMessage) (Set, error) {
	if raw == nil {
		return Set{}, nil
	}
	value, err := canon.Parse(raw)
	values, ok := value.(map[string]any)
	if err == nil && !ok {
		err = errors.New("it must be a JSON object")
	}
	return Set{values, bytes.Clone(raw)}, err
}

// Under returns s with the facts of above in place of its own of the same names.
func (s Set) Under(above Set) (Set, error) {
	switch {
	case len(above.Values) == 0:
		return s, nil
	case len(s.Values) == 0:
		return above, nil
	}
	return New(canon.With(s.Values, above.Values))
}
