package trail

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/session"
)

// forgotten tells the values that a result dropped from those that it set to null.
type forgotten struct {
	Forgot [][2]string `json:"forgot,omitempty"` // names and keys in session.seen
}

// KeepMemories keeps what an outcome added to session.seen, spelled as it stands there.
func KeepMemories(content *audit.Content, memories []session.Memory) (err error) {
	if len(memories) == 0 {
		return nil
	}
	var gone forgotten
	seen := map[string]map[string]any{}
	for _, m := range memories {
		if seen[m.Name] == nil {
			seen[m.Name] = map[string]any{}
		}
		if seen[m.Name][m.Key] = m.Value; m.Forget {
			gone.Forgot = append(gone.Forgot, [2]string{m.Name, m.Key})
		}
	}
	if content.Seen, _, err = canon.Exact(seen); err == nil && gone.Forgot != nil {
		content.Data, err = json.Marshal(gone)
	}
	return err
}

// Memories reads what [KeepMemories] kept.
func Memories(content *audit.Content) (memories []session.Memory, err error) {
	var gone forgotten
	seen, err := Seen(content)
	if err == nil && content.Data != nil {
		err = json.Unmarshal(content.Data, &gone)
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		table, _ := seen[name].(map[string]any)
		for key, value := range table {
			forget := value == nil && slices.Contains(gone.Forgot, [2]string{name, key})
			memories = append(memories, session.Memory{Name: name, Key: key, Value: value, Forget: forget})
		}
	}
	return memories, err
}

// Seen returns the part of session.seen that is kept beside an entry, or nil.
func Seen(content *audit.Content) (map[string]any, error) {
	if content.Seen == nil {
		return nil, nil
	}
	value, err := canon.Parse(content.Seen)
	seen, _ := value.(map[string]any)
	return seen, err
}
