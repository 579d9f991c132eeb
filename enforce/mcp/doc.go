// Package mcp puts a gate in front of the tools, resources and prompts of Model
// Context Protocol servers: any number of them as a [Gateway], or your own Go
// server with [Protect].
//
// A tool call is judged under the tool's name. The rest is judged as calls of
// the tools that the constants name, which a role lists like any other.
package mcp

// The names under which the policy sees what is no tool call.
const (
	// ReadResource has the args server, uri and path (the URI's, decoded).
	ReadResource = "resources/read"
	// Subscribe has the same args, and asks to hear when the resource changes.
	Subscribe = "resources/subscribe"
	// GetPrompt has the args server, name and arguments.
	GetPrompt = "prompts/get"
	// Complete has the args server, ref, argument and context.
	Complete = "completion/complete"
	// Elicit and Sample are the client's answer to a question that a server asks
	// during a call, on its way to that server. Their args are server, tool and answer.
	Elicit = "elicitation/create"
	Sample = "sampling/createMessage"
)

// maxMessage is the most bytes in a client's message. It leaves room for the gate's 16 MiB of arguments.
const maxMessage = 17 << 20

// maxAnswer is the most in a server's, which carries files and may repeat them.
const maxAnswer = 128 << 20
