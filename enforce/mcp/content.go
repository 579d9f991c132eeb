package mcp

import (
	"errors"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// content is all that an answer would show the agent, without the protocol's wrapping.
type content enforce.Parts

func (c *content) add(result sdk.Result) {
	switch r := result.(type) {
	case *sdk.CallToolResult:
		c.Structured = r.StructuredContent
		for _, block := range r.Content {
			c.addBlock(block)
		}
		c.addMeta(r.Meta)
		c.Failed = r.IsError
	case *sdk.GetPromptResult:
		for _, message := range r.Messages {
			if message != nil {
				c.addBlock(message.Content)
			}
		}
		c.addMeta(r.Meta)
		c.Rest = append(c.Rest, r.Description)
	case *sdk.ReadResourceResult:
		for _, resource := range r.Contents {
			c.addResource(resource)
		}
		c.addMeta(r.Meta)
	case *sdk.CompleteResult:
		c.Structured = r.Completion.Values
		c.addMeta(r.Meta)
	}
}

func (c *content) addError(err error) {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && len(answer.Data) > 0 {
		c.Rest = append(c.Rest, answer.Data)
	}
}

func (c *content) addBlock(block sdk.Content) {
	switch b := block.(type) {
	case *sdk.TextContent:
		c.Texts = append(c.Texts, b.Text)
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
		c.Rest = append(c.Rest, b)
	}
}

func (c *content) addResource(r *sdk.ResourceContents) {
	if r == nil {
		return
	}
	if r.Text != "" {
		c.Texts = append(c.Texts, r.Text)
	}
	c.addBytes(r.Blob)
	c.addMeta(r.Meta)
}

// addBytes keeps text as text, which is then found in any encoding, and other bytes as base64.
func (c *content) addBytes(data []byte) {
	switch {
	case len(data) == 0:
	case utf8.Valid(data):
		c.Rest = append(c.Rest, string(data))
	default:
		c.Rest = append(c.Rest, data)
	}
}

func (c *content) addMeta(meta sdk.Meta) {
	if len(meta) > 0 {
		c.Rest = append(c.Rest, meta)
	}
}
