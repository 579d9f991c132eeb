package evidence

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"
)

var (
	//go:embed report.html
	reportSource string
	//go:embed report.css
	reportStyle string
)

// WriteHTML writes the case as one page that loads nothing and runs no script.
func (c *Case) WriteHTML(w io.Writer) error {
	rules := map[string]*Rule{}
	for _, r := range c.Rules {
		rules[r.ID] = r
	}
	page, err := template.New("report").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(reportStyle) }, //nolint:gosec // it is our own file
		"rule":  func(id string) *Rule { return rules[id] },
		"text":  visible, "number": number, "short": short, "fingerprint": fingerprint, "spark": spark,
		"time": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
		"all":  func() plot { return c.plot(verdicts[:]) },
		"held": func() plot { return c.plot(verdicts[1:]) },
		"bar":  c.bars(),
	}).Parse(reportSource)
	if err != nil {
		return err
	}
	return page.Execute(w, c)
}

// visible spells as an escape what does not print, or changes the direction of writing.
func visible(s string) string {
	var out strings.Builder
	for _, r := range strings.TrimSpace(s) {
		if unicode.IsPrint(r) || r == '\n' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

func number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func fingerprint(key string) string {
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	if err != nil {
		return visible(key)
	}
	return ssh.FingerprintSHA256(public)
}
