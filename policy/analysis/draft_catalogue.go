package analysis

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/internal/written"
)

// A signature is what the calls of one tool had for arguments.
type signature struct {
	calls int64
	open  bool // some were not kept
	kinds map[string]string
	given map[string]int64
}

func (d *drafter) signature(tool string) *signature {
	if d.tools[tool] == nil {
		d.tools[strings.Clone(tool)] = &signature{kinds: map[string]string{}, given: map[string]int64{}}
	}
	return d.tools[tool]
}

var kindByStart = map[byte]string{'"': "string", 't': "boolean", 'f': "boolean", '[': "list", '{': "object", 'n': ""}

func (s *signature) add(raw json.RawMessage) {
	var args map[string]json.RawMessage
	s.calls++
	s.open = s.open || json.Unmarshal(raw, &args) != nil
	for name, value := range args {
		kind, known := kindByStart[value[0]]
		if !known {
			kind = "number" // and not integer: a price that was whole so far need not stay so
		}
		if kind != "" {
			s.given[name]++
		}
		if earlier := s.kinds[name]; earlier == "" {
			s.kinds[name] = kind
		} else if kind != "" && kind != earlier {
			s.kinds[name] = "any"
		}
	}
}

func (s *signature) args() map[string]written.Arg {
	args := map[string]written.Arg{}
	for name, kind := range s.kinds {
		if kind == "" {
			kind = "any"
		}
		args[name] = written.Arg{Kind: kind, Optional: s.given[name] < s.calls}
	}
	return args
}

// catalogue writes an entry for each tool that can have one.
func (d *drafter) catalogue() string {
	var out strings.Builder
	for _, tool := range keys(d.tools) {
		args := d.tools[tool].args()
		entry := fmt.Sprintf("  %s:\n    args:", scalar(tool))
		if len(args) == 0 {
			entry += " {}"
		}
		for _, name := range keys(args) {
			entry += fmt.Sprintf("\n      %s: %s", scalar(name), spellArg(args[name]))
		}
		// Not every name can be a key, so the entry must read back as it was meant.
		p, err := policy.Compile([]byte("name: entry\ntools:\n" + entry))
		switch {
		case d.tools[tool].open:
			d.Warnings = append(d.Warnings, fmt.Sprintf("%.100q takes any arguments, since those of some calls were not kept", tool))
		case err != nil || p.Written().Tools[tool].Args == nil || !maps.Equal(p.Written().Tools[tool].Args, args):
			d.Warnings = append(d.Warnings, fmt.Sprintf("%.100q takes any arguments, since the catalogue cannot spell its name or theirs", tool))
		default:
			out.WriteString(entry + "\n")
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return "\n# No other arguments pass. One with ? may be left out. Add `irreversible: true`\n# to a tool whose calls should wait for a person.\ntools:\n" + out.String()
}
