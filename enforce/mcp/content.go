package mcp

import (
	"errors"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// content is all that an answer would show the agent, without the protocol's wrapping.
type content struct {
	structured any
	texts      []string
	rest       []any
	failure    error
}

var errToolFailed = errors.New("the tool failed")

func (c *content) add(result sdk.Result) {
	switch r := result.(type) {
	case *sdk.CallToolResult:
		c.structured = r.StructuredContent
		for _, block := range r.Content {
			c.addBlock(block)
		}
		if c.addMeta(r.Meta); r.IsError {
			c.failure = errToolFailed
		}
	case *sdk.GetPromptResult:
		for _, message := range r.Messages {
			if message != nil {
				c.addBlock(message.Content)
			}
		}
		c.addMeta(r.Meta)
		c.rest = append(c.rest, r.Description)
	case *sdk.ReadResourceResult:
		for _, resource := range r.Contents {
			c.addResource(resource)
		}
		c.addMeta(r.Meta)
	case *sdk.CompleteResult:
		c.structured = r.Completion.Values
		c.addMeta(r.Meta)
	}
}

func (c *content) addError(err error) {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && len(answer.Data) > 0 {
		c.rest = append(c.rest, answer.Data)
	}
}

func (c *content) addBlock(block sdk.Content) {
	switch b := block.(type) {
	case *sdk.TextContent:
		c.texts = append(c.texts, b.Text)
		c.addMeta(b.Meta)
	case *sdk.EmbeddedResource:
		c.addResource(b.Resource)
		c.addMeta(b.Meta)
	case *sdk.ImageContent:
		c.addBytes(b.Data)
		c.addMeta(b.Meta)
	case *sdk.AudioContent:
		c.addBytes(b.Data)
		c.addMeta(b.Meta)
	default:
		c.rest = append(c.rest, b)
	}
}

func (c *content) addResource(r *sdk.ResourceContents) {
	if r == nil {
		return
	}
	if r.Text != "" {
		c.texts = append(c.texts, r.Text)
	}
	c.addBytes(r.Blob)
	c.addMeta(r.Meta)
}

// addBytes keeps text as text, which is then found in any encoding, and other bytes as base64.
func (c *content) addBytes(data []byte) {
	switch {
	case len(data) == 0:
	case utf8.Valid(data):
		c.rest = append(c.rest, string(data))
	default:
		c.rest = append(c.rest, data)
	}
}

func (c *content) addMeta(meta sdk.Meta) {
	if len(meta) > 0 {
		c.rest = append(c.rest, meta)
	}
}

// parts returns the policy's result, which is the structured content or else the
// text, and as JSON whatever else must get its labels.
func (c *content) parts() (result, rest []byte) {
	return canon.JoinParts(c.structured, c.texts, c.rest)
}
