// Package mcp puts a gate in front of the tools, resources and prompts of Model
// Context Protocol servers: any number of them as a [Gateway], or your own Go
// server with [Protect].
//
// A tool call is judged under the tool's name. The rest is judged as calls of
// tools that a role lists like any other: resources/read, resources/subscribe,
// prompts/get, completion/complete, and for a client's answers to a server's
// questions, elicitation/create and sampling/createMessage.
package mcp

// The names under which the policy sees what is no tool call.
const (
	toolReadResource = "resources/read"
	toolSubscribe    = "resources/subscribe"
	toolGetPrompt    = "prompts/get"
	toolComplete     = "completion/complete"
	toolElicit       = "elicitation/create"
	toolSample       = "sampling/createMessage"
)

// maxMessage is the most bytes in a client's message. It leaves room for the gate's 16 MiB of arguments.
const maxMessage = 17 << 20

// maxAnswer is the most in a server's, which carries files and may repeat them.
const maxAnswer = 128 << 20
