package console

import (
	"encoding/json"
	"html/template"
	"net/url"
	"strings"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/console/internal/legible"
	"github.com/stilegate/stilegate/verdict"
)

// A frame is what every page's template gets.
type frame struct {
	Name    string
	Person  string
	Policy  verdict.PolicyID
	Waiting int // held calls, counted up to mostCounted
	Frozen  []verdict.Frozen
	Query   url.Values
	// Poll is where the page's script asks for news. It then replaces the
	// elements marked data-live that have changed, and no others.
	Poll string
	// Polled says that this is such a request, so all else can be left out.
	Polled bool
	Body   any
}

// A view returns the body of a page.
type view func(*visit, *frame) (any, error)

// done is the answer to an action.
type done struct {
	Say   string
	Next  string // the page to go to, if not the same
	Token string
}

const mostCounted = 100

func (c *console) page(name string, body view) action {
	return func(v *visit) (reply, error) {
		f := &frame{Name: name, Person: v.name, Policy: c.gate.Policy().ID(), Query: v.Form, Polled: v.Form.Has("poll")}
		f.Query.Del("poll")
		f.Poll = f.With("poll", "1")
		waiting, err := c.gate.Inbox().List(v.Context(), "", mostCounted)
		if f.Waiting = len(waiting); err == nil {
			f.Frozen, err = c.gate.Frozen(v.Context())
		}
		if err == nil {
			f.Body, err = body(v, f)
		}
		return reply{name, f}, err
	}
}

// With returns the page's own address with some parameters changed.
func (f *frame) With(pairs ...string) string {
	var all []string
	for name := range f.Query {
		all = append(all, name, f.Query.Get(name))
	}
	return address(f.Name, append(all, pairs...)...)
}

// address returns a page or an action with parameters. An empty value removes one.
func address(name string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(name+"?"+query.Encode(), "?")
}

var text = legible.Text

var pageFuncs = template.FuncMap{
	"text":      text,
	"short":     legible.Short,
	"arguments": legible.JSON,
	"excerpt":   legible.Excerpt[json.RawMessage],
	"beginning": legible.Excerpt[string],
	"describe":  approval.Describe,
	"address":   address,
	"grouped":   grouped,
	"link":      func(address string) template.URL { return template.URL("#" + address) },
	"list":      func(items ...any) []any { return items },
}
