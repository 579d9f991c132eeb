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

	standIn      // of the last call that had one
	mixed   bool // the calls were not all judged as the same
}

func (d *drafter) signature(tool string) *signature {
	if d.tools[tool] == nil {
		d.tools[strings.Clone(tool)] = &signature{kinds: map[string]string{}, given: map[string]int64{}}
	}
	return d.tools[tool]
}

var kindByStart = map[byte]string{'"': "string", 't': "boolean", 'f': "boolean", '[': "list", '{': "object", 'n': ""}

func (s *signature) add(c *Call) {
	s.mixed = s.mixed || s.calls > 0 && (s.As != c.As || !maps.Equal(s.From, c.From))
	if c.As != "" {
		s.standIn = standIn{c.As, c.From}
	}
	var args map[string]json.RawMessage
	s.calls++
	s.open = s.open || json.Unmarshal(c.Args, &args) != nil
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

// judgedAs spells the as and from of an entry.
func (s *signature) judgedAs() (lines string) {
	if s.As != "" {
		lines = "\n    as: " + scalar(s.As)
	}
	if len(s.From) > 0 {
		lines += "\n    from:"
	}
	for _, name := range keys(s.From) {
		lines += fmt.Sprintf("\n      %s: %s", scalar(name), scalar(s.From[name]))
	}
	return lines
}

// catalogue writes an entry for each tool that can have one.
func (d *drafter) catalogue() string {
	var out strings.Builder
	for _, tool := range keys(d.tools) {
		args := d.tools[tool].args()
		head := fmt.Sprintf("  %s:%s", scalar(tool), d.tools[tool].judgedAs())
		entry := head + "\n    args:"
		if d.tools[tool].mixed {
			d.Warnings = append(d.Warnings, fmt.Sprintf("%.100q was judged in more than one way, so some of its calls may not be covered", tool))
		}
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
			continue
		}
		if d.tools[tool].As != "" {
			out.WriteString(head + "\n")
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return "\n# No other arguments pass. One with ? may be left out. Add `irreversible: true`\n# to a tool whose calls should wait for a person.\ntools:\n" + out.String()
}
