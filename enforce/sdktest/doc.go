// Package sdktest tests the gate's transport with the Anthropic and OpenAI SDKs.
// It is a module of its own, so that the library depends on neither.
package sdktest
