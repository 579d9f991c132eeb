package wire

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// Credentials adds to requests the credentials for their hosts. It is safe for concurrent use.
type Credentials struct {
	hosts sync.Map // a credential's host, to its *verdict.Matcher
}

// Add puts those of list that are for its host and port in out, which was built
// from in. It adds none that would travel in the clear, or that another host has
// asked for by a redirect. A relative file starts at root.
func (c *Credentials) Add(out *Outgoing, in *Request, to *canon.Request, list []policy.Credential, root string) (secrets Secrets, err error) {
	if out.URL.Scheme != "https" && !to.Addr.IsLoopback() || diverted(in.Given) {
		return nil, nil
	}
	for _, credential := range list {
		host, known := c.hosts.Load(credential.Host)
		if !known {
			if host, err = (verdict.Scope{Hosts: []string{credential.Host}}).Compile(); err != nil {
				return nil, err
			}
			c.hosts.Store(credential.Host, host)
		}
		if host.(*verdict.Matcher).HostExactly(to.Host, to.Port) {
			if err := secrets.add(out, credential, root); err != nil {
				return nil, Unusable{credential, err}
			}
		}
	}
	return secrets, nil
}

// Unusable is the error for a credential that is missing, or cannot be sent.
type Unusable struct {
	credential policy.Credential
	error
}

func (u Unusable) Unwrap() error { return u.error }

// Which names the credential for the log and the model, and so not by its file.
func (u Unusable) Which() string {
	if u.credential.File != "" {
		return "the credential for " + u.credential.Host + " from its file"
	}
	return "the credential for " + u.credential.Host + " from the variable " + u.credential.Env
}

// add reads a credential, anew each time so that it can rotate, and puts it in
// the place of any header of that name.
func (s *Secrets) add(out *Outgoing, credential policy.Credential, root string) error {
	secret, source := os.Getenv(credential.Env), "the variable "+credential.Env
	if file := credential.File; file != "" {
		if source = "the file " + file; !filepath.IsAbs(file) {
			file = root + string(filepath.Separator) + file
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("the credential for %s: %w", credential.Host, err)
		}
		secret = string(content)
	}
	switch secret = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")); {
	case secret == "":
		return fmt.Errorf("the credential for %s is missing: %s is empty", credential.Host, source)
	case !httpguts.ValidHeaderFieldValue(secret):
		return fmt.Errorf("the credential for %s cannot go in a header: %s has several lines or a control character", credential.Host, source)
	case len(secret) >= minMasked:
		for _, spelling := range slices.Compact([]string{secret, url.QueryEscape(secret)}) {
			*s = append(*s, []byte(spelling))
		}
	}
	out.drop(credential.Header)
	out.own().Set(credential.Header, credential.Prefix+secret)
	return nil
}

// diverted reports whether another host than its own has redirected a request.
func diverted(req *http.Request) bool {
	for from := req.Response; from != nil; from = from.Request.Response {
		if from.Request == nil || !strings.EqualFold(from.Request.URL.Host, req.URL.Host) {
			return true
		}
	}
	return false
}
