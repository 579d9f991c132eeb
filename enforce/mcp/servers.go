package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Server says how to reach an upstream server. It has a Command or a URL.
type Server struct {
	// Name prefixes its tools and prompts where there are several servers, and
	// is the name under which their definitions are remembered.
	Name string

	Command string
	Args    []string
	Dir     string
	// Env is all that the process gets besides PATH, HOME, TMPDIR and what
	// Windows has for them.
	Env map[string]string

	URL     string
	Headers map[string]string
	// SSE chooses the HTTP transport that came before streamable HTTP.
	SSE bool
}

// LoadServers reads the JSON in which MCP clients list their servers, under
// "mcpServers" or "servers". It fills in ${NAME}, ${env:NAME} and
// ${NAME:-default} from the environment, and leaves out disabled servers.
func LoadServers(path string) ([]Server, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	servers, err := parseServers(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return servers, nil
}

// A listed is a server as clients write it. They have many keys of their own.
type listed struct {
	Type, Command, Cwd      string
	EnvFile                 string
	URL, ServerURL, HTTPURL string
	Args                    []word
	Env, Headers            map[string]word
	Disabled                bool
	Enabled                 *bool
}

// A word is a string, or a number or boolean that stands for its own text.
type word string

func (w *word) UnmarshalJSON(text []byte) error {
	if text[0] == 'n' {
		return &json.UnmarshalTypeError{Value: "null"}
	}
	if bytes.ContainsAny(text[:1], `"[{`) {
		return json.Unmarshal(text, (*string)(w))
	}
	*w = word(text)
	return nil
}

func parseServers(text []byte) (servers []Server, err error) {
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, err
	}
	// This also bounds the parser's recursion.
	if len(text) > 16<<20 || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 100_000 {
		return nil, errors.New("it is past the limit of 16 MiB and 100,000 objects and lists")
	}
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8: save it as that")
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	tree, err := hujson.Parse(append(text, '\n'))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if err := checkKeys(&tree); err != nil {
		return nil, err
	}
	tree.Standardize()
	var file struct{ MCPServers, Servers map[string]json.RawMessage }
	if json.Unmarshal(tree.Pack(), &file) != nil || (len(file.MCPServers) == 0) == (len(file.Servers) == 0) {
		return nil, errors.New(`it must be an object with one of "mcpServers" and "servers", which holds servers by name`)
	}
	if len(file.MCPServers) == 0 {
		file.MCPServers = file.Servers
	}
	for _, name := range slices.Sorted(maps.Keys(file.MCPServers)) {
		var l listed
		if err = json.Unmarshal(file.MCPServers[name], &l); err != nil {
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				err = fmt.Errorf("%s cannot have a JSON %s", strings.ToLower(cmp.Or(wrong.Field, "it")), wrong.Value)
			}
		} else if !l.Disabled && (l.Enabled == nil || *l.Enabled) {
			servers = append(servers, Server{Name: name})
			err = l.fill(&servers[len(servers)-1])
		}
		if err != nil {
			return nil, fmt.Errorf("server %q: %w", name, err)
		}
	}
	return servers, nil
}

// checkKeys refuses a repeated key, of which a decoder would silently keep one.
func checkKeys(tree *hujson.Value) error {
	for v := range tree.All() {
		object, ok := v.Value.(*hujson.Object)
		if !ok {
			continue
		}
		seen := map[string]bool{}
		for _, member := range object.Members {
			key := member.Name.Value.(hujson.Literal).String()
			if seen[key] {
				return fmt.Errorf("the key %q is repeated", key)
			}
			seen[key] = true
		}
	}
	return nil
}

func (l *listed) fill(s *Server) (err error) {
	if l.EnvFile != "" {
		return errors.New(`its envFile would not be read: list the variables in its "env", as ${NAME}`)
	}
	expand := func(text word) string {
		return placeholder.ReplaceAllStringFunc(string(text), func(match string) string {
			name, fallback, hasFallback := strings.Cut(match[2:len(match)-1], ":-")
			value, set := os.LookupEnv(strings.TrimPrefix(name, "env:"))
			if !set && !hasFallback {
				err = fmt.Errorf("%s names no variable that is set", match)
			}
			return cmp.Or(value, fallback)
		})
	}
	expandAll := func(texts map[string]word) map[string]string {
		all := map[string]string{}
		for name, text := range texts {
			all[name] = expand(text)
		}
		return all
	}
	s.Command, s.Dir = expand(word(strings.TrimSpace(l.Command))), expand(word(strings.TrimSpace(l.Cwd)))
	s.URL = expand(word(strings.TrimSpace(cmp.Or(l.URL, l.ServerURL, l.HTTPURL))))
	s.Env, s.Headers = expandAll(l.Env), expandAll(l.Headers)
	for _, arg := range l.Args {
		s.Args = append(s.Args, expand(arg))
	}
	switch strings.ToLower(strings.TrimSpace(l.Type)) {
	case "sse":
		s.SSE = true
	case "", "stdio", "http", "streamable-http", "streamable_http", "streamablehttp":
	default:
		return fmt.Errorf("its type %q is none of stdio, http and sse", l.Type)
	}
	return cmp.Or(err, s.check())
}

var placeholder = regexp.MustCompile(`\$\{[^{}]+\}`)
