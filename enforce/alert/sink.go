package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// A Sink is somewhere that alerts go.
type Sink struct {
	// Name identifies the sink across processes and restarts: of all processes
	// that have a sink of one name, one delivers each alert.
	Name string
	// Send takes an alert within ten seconds. After an error, a panic or a crash
	// it gets the alert again, so it may see one ID twice.
	Send func(context.Context, Alert) error
}

// Slog returns a sink that logs to l: high and critical alerts as errors, the
// others as warnings.
func Slog(l *slog.Logger) Sink {
	return Sink{Name: "slog", Send: func(ctx context.Context, a Alert) error {
		level := slog.LevelWarn
		if a.Severity >= verdict.High {
			level = slog.LevelError
		}
		l.Log(ctx, level, "stilegate alert", "kind", string(a.Kind), "severity", a.Severity.String(), "text", a.Text,
			"agent", a.Agent.ID, "resource", a.Resource, "rule", a.Rule, "index", a.Index, "count", a.Count,
			"to", a.To, "held", a.Held, "observed", a.Observed)
		return nil
	}}
}

// A Webhook posts each alert as JSON, signed as Standard Webhooks are. It follows
// no redirect, and only a 2xx status counts as delivered.
type Webhook struct {
	URL string
	// Secret keys the signature: "whsec_" and base64, or any other text of 16
	// bytes or more. With Slack, whose URL is the secret, it may be empty.
	Secret string
	// Slack posts a message of plain text, as Slack's incoming webhooks take it.
	Slack bool
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// Sink checks the webhook and returns it as a sink. Neither its name nor its
// errors hold the URL's path.
func (w Webhook) Sink() (Sink, error) {
	w.URL, w.Secret = strings.TrimSpace(w.URL), strings.TrimSpace(w.Secret)
	u, err := url.Parse(w.URL)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return Sink{}, errors.New("a webhook's URL must start with https:// or http:// and a host")
	}
	key := []byte(w.Secret)
	if encoded, ok := strings.CutPrefix(w.Secret, "whsec_"); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return Sink{}, errors.New("a webhook's secret must be base64 after whsec_")
		}
	}
	if len(key) < 16 && (!w.Slack || len(key) > 0) {
		return Sink{}, errors.New("a webhook's secret must have 16 bytes or more")
	}
	name := fmt.Sprintf("%s-%.4x", u.Hostname(), sha256.Sum256([]byte(w.URL)))
	return Sink{name, func(ctx context.Context, a Alert) error { return w.post(ctx, key, a) }}, nil
}

func (w Webhook) post(ctx context.Context, key []byte, a Alert) error {
	var message any = a
	if w.Slack {
		message = slackMessage(a)
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if len(key) > 0 {
		now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", a.ID, now, body)
		request.Header.Set("Webhook-Id", a.ID)
		request.Header.Set("Webhook-Timestamp", now)
		request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	client := http.Client{Transport: w.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered with status %d", response.StatusCode)
	}
	return nil
}

// slackText takes their meaning from the characters that make links and mentions.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackMessage(a Alert) map[string]any {
	const longest = 2990 // a text object holds 3,000 characters
	line := cut(slackText.Replace(a.String()), longest)
	return map[string]any{
		"text": line, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
		"blocks": []any{map[string]any{"type": "section", "text": map[string]any{"type": "plain_text", "text": line, "emoji": false}}},
	}
}
