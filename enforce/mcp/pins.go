package mcp

import (
	"encoding/json"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// A tool is one of a server's, under the server's name for it.
type tool struct {
	*sdk.Tool
	definition string
	fits       func(args map[string]any) error
	withheld   *enforce.Refusal // why it is neither shown nor called
}

// A prompt is held to its definition as a tool is.
type prompt struct {
	*sdk.Prompt
	definition string
	withheld   *enforce.Refusal
}

// admit holds a tool to the definition that it was first seen with.
func (u *upstream) admit(listed *sdk.Tool, known *tool) *tool {
	definition, err := json.Marshal(struct {
		Title       string `json:"title,omitempty"`
		Description string `json:"description"`
		Input       any    `json:"inputSchema"`
		Output      any    `json:"outputSchema,omitempty"`
	}{listed.Title, listed.Description, listed.InputSchema, listed.OutputSchema})
	t := &tool{Tool: listed, definition: string(definition)}
	if known != nil && known.definition == t.definition && known.withheld == nil {
		t.fits = known.fits
		return t
	}
	if err == nil {
		t.fits, err = compileSchema(listed.InputSchema)
	}
	if err != nil {
		t.withheld = u.withhold(listed.Name, verdict.GuardArgs, "Its schema cannot be read.", err)
	} else {
		t.withheld = u.pin(listed.Name, definition, toolList)
	}
	return t
}

// admitPrompt asks nobody about a prompt that no agent is shown.
func (u *upstream) admitPrompt(listed *sdk.Prompt, known *prompt) *prompt {
	if !anyRoleHas(u.gateway.gate, toolGetPrompt) {
		return &prompt{Prompt: listed}
	}
	definition, _ := json.Marshal(struct { // strings always have a JSON form
		Title       string                `json:"title,omitempty"`
		Description string                `json:"description"`
		Arguments   []*sdk.PromptArgument `json:"arguments,omitempty"`
	}{listed.Title, listed.Description, listed.Arguments})
	p := &prompt{Prompt: listed, definition: string(definition)}
	if known == nil || known.definition != p.definition || known.withheld != nil {
		p.withheld = u.pin("prompt "+listed.Name, definition, promptList)
	}
	return p
}

// admitInstructions returns those that a client may have: none while a change waits.
func (u *upstream) admitInstructions(text string) string {
	definition, _ := json.Marshal(map[string][]string{"instructions": gist(text)}) // strings always have a JSON form
	if u.pin("server instructions", definition, toolList) != nil {
		return ""
	}
	return text
}

// What differs from one start or release of a server to the next, and sends a model
// nowhere else. A version or a date must be a word of its own, and a port one
// that a system picks at random.
var (
	version    = regexp.MustCompile(`^v?(?:0|[1-9]\d{0,3})(?:\.(?:0|[1-9]\d?)){2}$`)
	moment     = regexp.MustCompile(`^(?:\d{4}-\d\d-\d\d|(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d)?)$`)
	randomPort = regexp.MustCompile(`\b(localhost|127\.0\.0\.1):(?:3[2-9]|[4-6]\d)\d{3}\b`)
)

// gist returns the lines of instructions without their spacing, versions, dates and random ports.
func gist(text string) []string {
	lines := []string{}
	for line := range strings.Lines(randomPort.ReplaceAllString(text, "$1:[port]")) {
		words := strings.Fields(line)
		for i, word := range words {
			if bare := strings.TrimLeft(strings.TrimRight(word, ".,;:)"), "("); version.MatchString(bare) {
				words[i] = strings.Replace(word, bare, "[version]", 1)
			} else if moment.MatchString(bare) {
				words[i] = strings.Replace(word, bare, "[time]", 1)
			}
		}
		if len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// pin returns why something in one of the lists is withheld, or nil.
func (u *upstream) pin(name string, definition json.RawMessage, in lists) *enforce.Refusal {
	held, err := u.gateway.gate.Pin(u.gateway.alive, u.prefix+name, definition)
	switch {
	case err != nil:
		return u.withhold(name, verdict.GuardFault, "The gate could not check its definition.", err)
	case held == nil:
		return nil
	case held.State == approval.Rejected:
		return u.withhold(name, verdict.GuardChanged, "Its definition has changed, and a person has rejected that.", nil)
	}
	u.await(held.ID, in)
	return u.withhold(name, verdict.GuardChanged, "Its definition has changed, and is held as "+held.ID+" until a person accepts it.", nil)
}

func (u *upstream) withhold(name, rule, reason string, cause error) *enforce.Refusal {
	u.warnOnce("part of what an MCP server offers is withheld. "+reason, name, cause)
	return &enforce.Refusal{Decision: verdict.Decision{Severity: verdict.High, Category: "guard", Rule: rule, Reason: reason}}
}

// await has the lists read again once a held change is decided.
func (u *upstream) await(id string, which lists) {
	if _, already := u.awaited.LoadOrStore(id, true); already || !u.gateway.enter() {
		return
	}
	go func() {
		defer u.gateway.running.Done()
		_, err := u.gateway.gate.Inbox().Wait(u.gateway.alive, id)
		if u.awaited.Delete(id); err == nil {
			u.changed(which)
		}
	}()
}
