package verdict

import "time"

// An Action is one call that an agent wants to make, with all that a rule may
// know about it.
//
// Args and Facts hold JSON values: nil, bool, string, []any, map[string]any and
// numbers, where every Go number type and [encoding/json.Number] is a number.
type Action struct {
	Tool    string
	Args    map[string]any
	Agent   Agent
	Session Session
	Carried []string       // labels whose content is in Args
	Facts   map[string]any // from the host program, never from the agent
	Time    time.Time      // what rules see as now
}

// An Agent is who makes a call.
type Agent struct {
	ID    string `json:"id,omitempty"`
	Role  string `json:"role,omitempty"`
	Level int    `json:"level,omitempty"`
}

// A Session is what came before a call in the same conversation.
type Session struct {
	ID     string
	Task   string
	Labels []string       // of the content that the session has seen
	Seen   map[string]any // remembered parts of results: a map[string]any for each name
	Calls  map[string]int // finished calls, by tool
}

// The built-in tools. A role's hosts, commands and paths bound them, not its tools.
const (
	HTTP      = "http"
	Exec      = "exec"
	FileRead  = "file.read"
	FileWrite = "file.write"
)

// Unknown stands in Args for a value that cannot be known until the call runs,
// such as the shell word $HOME, and holds its source text. It matches no list
// of a scope, and is an error in a rule that reads it.
type Unknown struct {
	Text string `json:"unknown"`
}
