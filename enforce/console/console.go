// Package console is the web page on which people oversee a gate: they decide
// held calls, watch decisions, budgets and alerts, and freeze agents.
//
// A person signs in with a one-time [Link]. Their session's token stays in the
// storage of the page's origin and travels in a header. It is no cookie, because
// browsers send a host's cookies to all of its ports, and on loopback another
// port may be an agent's. Only the empty page and its files need no token.
package console

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/pace"
	"github.com/stilegate/stilegate/policy/registry"
)

// Config says how a console is reached.
type Config struct {
	// Hosts are its DNS names. Addresses and "localhost" need no listing. Any
	// other name is refused, since its owner could point it at this machine.
	Hosts []string
	// State is what the gate was opened with. Without it no version of the policy can be replayed.
	State *enforce.Config
}

//go:embed pages static
var files embed.FS

const (
	maxBody = 32 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types views"
)

type console struct {
	gate   *enforce.Gate
	hosts  []string
	pages  *template.Template
	routes http.Handler

	strangers *pace.Limiter
	state     *enforce.Config
	replaying sync.Mutex
}

// New returns the console of a gate, which may be one from [enforce.Attach].
// Its links are relative: to serve it under a prefix, use [http.StripPrefix].
// Anywhere but on loopback, serve it over TLS.
func New(gate *enforce.Gate, config Config) http.Handler {
	c := &console{gate: gate, hosts: []string{"localhost"}, strangers: pace.New(), state: config.State}
	for _, host := range config.Hosts {
		c.hosts = append(c.hosts, hostName(host))
	}
	c.pages = template.Must(template.New("").Funcs(pageFuncs).ParseFS(files, "pages/*.html"))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "static/shell.html") })
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /signin", c.answer(c.greet))
	mux.Handle("POST /signin", c.answer(c.signIn))
	for name, v := range map[string]view{
		"inbox": c.inbox, "decisions": c.decisions, "decision": c.decision, "alerts": c.alerts,
		"budgets": c.budgets, "frozen": c.frozen, "versions": c.versions, "version": c.version, "replay": c.replayed,
	} {
		mux.Handle("GET /view/"+name, c.private(c.page(name, v)))
	}
	for name, a := range map[string]action{
		"approve": c.approve, "reject": c.reject, "freeze": c.freeze, "lift": c.lift, "signout": c.signOut,
	} {
		mux.Handle("POST /act/"+name, c.private(a))
	}
	mux.Handle("/", c.private(func(*visit) (reply, error) { return reply{}, errNoPage }))
	c.routes = http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), maxBody)
	return c
}

func hostName(hostport string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostport}).Hostname()), ".")
}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "Cache-Control": "no-store", "Referrer-Policy": "same-origin",
		"X-Content-Type-Options": "nosniff", "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	host := hostName(r.Host)
	if _, err := netip.ParseAddr(host); err != nil && !slices.Contains(c.hosts, host) {
		http.Error(w, "This name is not among the console's hosts.", http.StatusMisdirectedRequest)
		return
	}
	if !strings.HasPrefix(r.URL.Path, "/") { // a prefix was stripped with its slash
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+r.URL.Path, ""
	}
	c.routes.ServeHTTP(w, r)
}

// A reply names a template and what to fill it with.
type reply struct {
	template string
	data     any
}

// A problem is an error with a status of its own.
type problem struct {
	status int
	error
}

var (
	errNoPage  = problem{http.StatusNotFound, errors.New("there is no such page")}
	errTooFast = problem{http.StatusTooManyRequests, fmt.Errorf("more than %d requests a second from this address are not signed in", pace.Rate)}
)

func refused(err error) error { return problem{http.StatusConflict, err} }

func badInput(err error) error { return problem{http.StatusBadRequest, err} }

func (c *console) answer(handle func(*http.Request) (reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var out reply
		err := r.ParseForm()
		if err != nil {
			err = badInput(err)
		} else {
			out, err = handle(r)
		}
		if statusOf(err) == http.StatusUnauthorized && !c.strangers.Allow(r) {
			err = errTooFast
		}
		// A page is sent whole or not at all: nobody should decide on half of one.
		var page bytes.Buffer
		if err == nil {
			err = c.pages.ExecuteTemplate(&page, out.template, out.data)
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if err != nil {
			page.Reset()
			status := statusOf(err)
			if status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			w.WriteHeader(status)
			page.WriteString(string(text(err.Error())))
		}
		_, _ = page.WriteTo(w) // the browser has gone
	})
}

func statusOf(err error) int {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status
	}
	if errors.Is(err, approval.ErrNotFound) || errors.Is(err, registry.ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
