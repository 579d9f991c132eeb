package canon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/stilegate/stilegate/verdict"
)

const maxURL = 1 << 20

var (
	requestKeys = keySet{
		given:   []string{"url", "method", "headers", "body"},
		derived: []string{"scheme", "host", "port", "path", "query", "json"},
	}
	defaultPorts = map[string]int{"http": 80, "https": 443, "ws": 80, "wss": 443}
)

// A Request is the parts of an http step, as rules see them.
type Request struct {
	URL          *url.URL
	Host         string
	Port         int
	Addr         netip.Addr // valid if Host is an address, not a name
	Method, Path string
	Headers      map[string]any
	Body         any // as given
	JSON         any // the body's value, a [verdict.Unknown], or nil

	hasJSON bool
}

func (s *Step) requestArgs() map[string]any {
	r := s.Request
	args := make(map[string]any, len(s.args)+8)
	maps.Copy(args, s.args)
	args["scheme"], args["host"], args["port"] = r.URL.Scheme, r.Host, int64(r.Port)
	args["method"], args["headers"], args["path"], args["query"] = r.Method, r.Headers, r.Path, queryOf(r.URL.RawQuery)
	if r.hasJSON {
		args["json"] = r.JSON
	}
	return args
}

func requestStep(given map[string]any) (Step, error) {
	if err := requestKeys.check(given); err != nil {
		return Step{}, err
	}
	u, err := requestURL(given)
	if err != nil {
		return Step{}, err
	}
	r := &Request{URL: u, Path: cleanURLPath(u.Path), Body: given["body"]}
	if r.Host, r.Addr, err = Host(u.Hostname()); err != nil {
		return Step{}, err
	}
	if r.Port, err = portOf(u); err != nil {
		return Step{}, err
	}
	method, err := textArg(given, "method")
	if method = cmp.Or(method, "GET"); err != nil || !httpguts.ValidHeaderFieldName(method) {
		return Step{}, errors.New("the method is no HTTP method")
	}
	headers, err := headersOf(given["headers"])
	if err != nil {
		return Step{}, err
	}
	if host, ok := headers["host"].(string); ok && !r.isAuthority(host) {
		return Step{}, errors.New("the Host header names another host or port than the URL")
	}
	r.Method, r.Headers = strings.ToUpper(method), headers
	return Step{Tool: verdict.HTTP, Request: r, args: given}, r.deriveJSON()
}

func requestURL(given map[string]any) (*url.URL, error) {
	text, err := textArg(given, "url")
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return nil, errors.New("the argument url is missing")
	case len(text) > maxURL:
		return nil, fmt.Errorf("the URL is longer than %d bytes", maxURL)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("the URL does not parse: look at its host, port, percent signs and control characters")
	case defaultPorts[u.Scheme] == 0:
		return nil, errors.New("the URL must begin with http://, https://, ws:// or wss://")
	case u.Host == "":
		return nil, errors.New("the URL has no host")
	}
	return u, nil
}

func portOf(u *url.URL) (int, error) {
	if u.Port() == "" {
		return defaultPorts[u.Scheme], nil
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port is not between 1 and 65535")
	}
	return int(port), nil
}

// isAuthority reports whether a Host header means the request's own host.
func (r *Request) isAuthority(header string) bool {
	u := &url.URL{Scheme: r.URL.Scheme, Host: header}
	host, _, hostErr := Host(u.Hostname())
	port, portErr := portOf(u)
	return hostErr == nil && portErr == nil && host == r.Host && (port == r.Port || u.Port() == "")
}

// cleanURLPath also takes a backslash for a slash, as browsers and many servers do.
func cleanURLPath(decoded string) string {
	decoded = strings.ReplaceAll(decoded, `\`, "/")
	if !strings.HasPrefix(decoded, "/") {
		decoded = "/" + decoded
	}
	clean := path.Clean(decoded)
	if last := decoded[strings.LastIndexByte(decoded, '/')+1:]; clean != "/" && (last == "" || last == "." || last == "..") {
		return clean + "/"
	}
	return clean
}

// queryOf maps each name to its value. Servers disagree on which value of a
// repeated name counts, so there it is unknown, unless all are the same.
// url.ParseQuery would drop a pair with a semicolon or a stray percent sign.
func queryOf(raw string) map[string]any {
	query := map[string]any{}
	for pair := range strings.SplitSeq(raw, "&") {
		if pair == "" {
			continue
		}
		name, text, _ := strings.Cut(pair, "=")
		name, text = unescapeQuery(name), unescapeQuery(text)
		if old, repeated := query[name]; repeated && old != text {
			query[name] = verdict.Unknown{}
		} else {
			query[name] = text
		}
	}
	return query
}

func unescapeQuery(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' {
			c = ' '
		} else if c == '%' && i+2 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		out = append(out, c)
	}
	return string(out)
}
