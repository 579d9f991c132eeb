package pattern

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// A Host is a pattern for a host's name, with one port or any.
type Host struct {
	name word
	port int
}

const anyPort = -1

func (Host) parse(text string) ([]Host, error) {
	if strings.ContainsAny(text, "/@?#") {
		return nil, errors.New(`write a host alone, as in "api.example.com" or "*.example.com:8443", with no scheme, path or address range`)
	}
	name, port, err := net.SplitHostPort(text)
	hasPort := err == nil
	if !hasPort {
		name = text
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			name = text[1 : len(text)-1]
		}
	}
	if name, err = canonicalHost(name); err != nil {
		return nil, err
	}
	w, err := parseWord(name, false)
	switch {
	case !hasPort:
		return []Host{{w, 80}, {w, 443}}, err
	case port == "*":
		return []Host{{w, anyPort}}, err
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || n == 0 {
		return nil, errors.New("its port is neither a number from 1 to 65535 nor *")
	}
	return []Host{{w, int(n)}}, nil
}

func canonicalHost(name string) (string, error) {
	if addr, err := netip.ParseAddr(name); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name, err := toASCII(name)
	if err != nil {
		return "", err
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if strings.Contains("."+name+".", "..") {
		return "", errors.New(`a part of its name is empty: write "*.example.com" for the names under a domain`)
	}
	if rest := strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.*"); rest != "" {
		return "", fmt.Errorf("%q cannot be part of a host's name", rest[0])
	}
	return name, nil
}

// toASCII converts each label by itself, since IDNA allows neither * nor _.
func toASCII(name string) (_ string, err error) {
	international := func(r rune) bool { return r > unicode.MaxASCII }
	if !strings.ContainsFunc(name, international) {
		return name, nil
	}
	labels := strings.Split(name, ".")
	for i, label := range labels {
		if !strings.ContainsFunc(label, international) {
			continue
		}
		if labels[i], err = idna.Lookup.ToASCII(label); err != nil {
			return "", fmt.Errorf("%q is no international name: %w", label, err)
		}
	}
	return strings.Join(labels, "."), nil
}

func (h Host) String() string {
	port := "*"
	if h.port != anyPort {
		port = strconv.Itoa(h.port)
	}
	return net.JoinHostPort(h.name.spell(nameSpecials), port)
}

func (h Host) key() (string, bool) { return h.name.fixed() }
func (h Host) hasPort(n int) bool  { return h.port == n || h.port == anyPort }
func (h Host) covers(g Host) bool  { return h.hasPort(g.port) && h.name.covers(g.name) }
func (h Host) bare() bool          { return strings.Trim(h.name.spell(""), "*.") == "" }

// stem is backwards, since names share their ends.
func (h Host) stem() string {
	end := []byte(h.name.head)
	if w := h.name.wild; w != nil {
		end = []byte(w.runs[len(w.runs)-1])
	}
	slices.Reverse(end)
	return string(end)
}

func (h Host) meet(g Host) (both []Host) {
	if !h.hasPort(g.port) && !g.hasPort(h.port) {
		return nil
	}
	for _, name := range h.name.meet(g.name) {
		both = append(both, Host{name, max(h.port, g.port)})
	}
	return both
}

// MatchHost reports whether a pattern of l matches a host in canonical form.
func MatchHost(l *List[Host], host string, port int) bool {
	for h := range l.candidates(host) {
		if h.hasPort(port) && h.name.match(host) {
			return true
		}
	}
	return false
}

// ExactHosts returns the entries of l that have no wildcard in their name.
func ExactHosts(l *List[Host]) (exact List[Host]) {
	for _, e := range l.entries {
		if _, ok := e.alts[0].key(); ok {
			exact.add(e)
		}
	}
	return exact
}
