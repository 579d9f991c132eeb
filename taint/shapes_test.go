package taint

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	hexDigits = "0123456789abcdef"
	base36    = "0123456789abcdefghijklmnopqrstuvwxyz"
	base62    = base36 + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// places are where results hold a value, which stands for the @.
var places = []string{
	`@`, `{"id": "@"}`, `{"@": {"status": "open"}}`, `{"a":1,"@":true}`, "{\n  \"@\": null\n}", `{"user @": 1}`, `{"account:@": 1}`, `["@"]`,
	`{'@': 'open'}`, `{'note': 'one\n@\ttwo'}`, `map[@:open]`,
	"id,status\n@,open\n", "status;id\r\n\"open\";\"@\"\r\n", "open\t@\t12",
	"| open | @ |", "|open|@|", "│open│@│", "open      @      12", "**@**", "`@`", "“@”", "账号@已开通", "id—@…", "No.\u00a0@", "#@",
	"2027-01-02T03:04:05Z INFO account=@ status=open", "[@] open", "\x1b[1;32m@\x1b[0m open", "open\x00@\x00",
	"GET /api/v2/customers/accounts/@/orders 200", "https://example.org/a?account=@&b=2",
	"accounts:\n  @:\n    status: open\n", "- @\n", "id: '@' # open",
	"<td>@</td>", `<a data-id="@">`, "&quot;@&quot;", "<p>id:&nbsp;@<br>",
}

// wrappings are the forms in which a tool hands over a text.
var wrappings = map[string]func(string) any{
	"text":    func(s string) any { return s },
	"in text": func(s string) any { return "Found 1 record:\n" + s + "\nDone." },
	"parsed": func(s string) (v any) {
		if json.Unmarshal([]byte(s), &v) != nil || s[0] != '{' {
			return map[string]any{"out": []any{s}}
		}
		return v
	},
	"in a string":    func(s string) any { return "result: " + quoted(s) },
	"in two strings": func(s string) any { return quoted(quoted(s)) },
	"base64":         func(s string) any { return std("Found 1 record: " + s) },
}

func quoted(s string) string {
	b, _ := json.Marshal(map[string]string{"text": s})
	return string(b)
}

// mixed returns a random id with a letter between two digits.
func mixed(r *rand.Rand, alphabet string, n int) string {
	id := []byte(randomText(r, alphabet, n))
	copy(id[r.IntN(n-2):], fmt.Sprintf("%d%c%d", r.IntN(10), alphabet[10+r.IntN(6)], r.IntN(10)))
	return string(id)
}

var promised = map[string]func(*rand.Rand) string{
	"short hex": func(r *rand.Rand) string { return mixed(r, hexDigits, 8+r.IntN(4)) },
	"hex":       func(r *rand.Rand) string { return "e" + randomText(r, hexDigits, 11+r.IntN(40)) },
	"base36":    func(r *rand.Rand) string { return mixed(r, base36, 12+r.IntN(30)) },
	"capitals":  func(r *rand.Rand) string { return strings.ToUpper(mixed(r, base36, 12+r.IntN(30))) },
	"base62":    func(r *rand.Rand) string { return randomText(r, base62, 14+r.IntN(30)) },
	"short": func(r *rand.Rand) string {
		return randomText(r, "jqxzJQXZ", 7) + randomText(r, "0123456789", 1+r.IntN(4))
	},
	"prefixed":    func(r *rand.Rand) string { return "acct_" + mixed(r, hexDigits, 8+r.IntN(20)) },
	"known":       func(r *rand.Rand) string { return "sk-" + randomText(r, base36[10:], 9+r.IntN(15)) },
	"serial":      func(r *rand.Rand) string { return fmt.Sprintf("credit_card_%07d", r.IntN(1e7)) },
	"email":       func(r *rand.Rand) string { return randomText(r, base36[10:], 1+r.IntN(25)) + "@example.com" },
	"long number": func(r *rand.Rand) string { return "4" + randomText(r, "0123456789", 11+r.IntN(8)) },
	"grouped":     func(r *rand.Rand) string { return fmt.Sprintf("%03d-%02d-%04d", r.IntN(1e3), r.IntN(100), r.IntN(1e4)) },
	"card":        func(r *rand.Rand) string { return wrap(randomText(r, "0123456789", 16), 4, " ") },
	"uuid": func(r *rand.Rand) string {
		h := randomText(r, hexDigits, 32)
		return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:]}, "-")
	},
}

func TestWhatIsPromisedIsFoundWhereverItStands(t *testing.T) {
	for kind, draw := range promised {
		r, missed := seeded(10), []string(nil)
		for _, place := range places {
			for range 8 {
				value := draw(r)
				for name, wrapping := range wrappings {
					if name == "base64" && strings.ContainsAny(place, "\x00\x1b") {
						continue // which is no text
					}
					if content := wrapping(strings.Replace(place, "@", value, 1)); indexOf(content).Scan("see "+value) == nil {
						missed = append(missed, fmt.Sprintf("%s: %q", name, content))
					}
				}
			}
		}
		assert.Empty(t, missed[:min(len(missed), 5)], "%d of kind %s are missed", len(missed), kind)
	}
}

func TestFieldNamesAreNoContentWhereverTheyStand(t *testing.T) {
	for _, name := range []string{
		"order_id", "status", "address1", "addressLine2", "ipv4Address", "s3BucketName", "ec2InstanceId", "sha256Checksum", "x509Certificate",
		"oauth2_client_id", "p95_latency_ms", "last4digits", "Revenue2024", "q1_2024_revenue_total", "FY2024Q1", "isEnabledByDefault", "XMLHttpRequest",
	} {
		for _, place := range []string{`{"@": 1}`, `{"a": [{"b": null, "@": "x"}]}`, "{\n\t\"@\": true\n}"} {
			for _, wrapping := range wrappings {
				content := wrapping(strings.Replace(place, "@", name, 1))
				assert.Empty(t, indexOf(content).Scan(map[string]any{name: "the " + name}), "%q", content)
			}
		}
	}
}

func TestNamedSecretsAreFoundWhereverTheyStand(t *testing.T) {
	for secret, texts := range map[string][]string{
		"swordfish":            {`{"password": "@"}`, `{"a":1,"db_password":"@"}`, `{'token': '@'}`, `{"token": ["@"]}`},
		"correct horse":        {`{"passphrase" : "@", "b": 2}`},
		"a;b(c)12":             {`{"password": "@"}`, `PASSWORD="@"`, `password: '@'`},
		"summer40":             {`env["TOKEN"] = "@"`, `cfg['password']='@'`, "[password]=@", "(password): @", "`password`: `@`", "**Password:** @", "**Password**: @"},
		"Coffee#84":            {"DB_PASS=@", "https://example.org/?k=@&c=1", "/srv/@/file", "**@**"},
		"田中@example.jp":        {"https://example.org/?to=@&c=1", "/srv/@/file"},
		"AKIAS5UNM3SNTASAT3QE": {`{"@": 1}`},
		"hunter2":              {"password: @", "PASSWORD = @", "<password>@</password>", `<user password="@"/>`, "\x1b[1mtoken\x1b[0m=@"},
		"P@ss&w0rd":            {"<td>P&#64;ss&amp;w0rd</td>"},
		"493817":               {`{"pin": @}`, `{"pin":@,"a":1}`},
		"jane@example.io":      {"https://example.org/?to=" + url.QueryEscape("jane@example.io")},
	} {
		for _, text := range texts {
			for name, wrapping := range wrappings {
				if name != "base64" || !strings.Contains(text, "\x1b") {
					content := wrapping(strings.Replace(text, "@", secret, 1))
					assert.NotEmpty(t, indexOf(content).Scan("use "+secret), "%q", content)
				}
			}
		}
	}
}

func TestWhatAnyCodeHoldsIsNoContent(t *testing.T) {
	for _, word := range []string{
		"0x00000001", "0xffffffff", "0x80000000", "0xdeadbeef", "0xFFFFFFFFFFFFFFFF", "#ffffff80", "#0000001a", "xxxxxxxxxxxx", "abcdefghijklmnopqrstuvwxyz",
		"GO111MODULE", "ErrInvalidUTF8", "UTF16ToString", "Base64EncodeBytes", "ParsePKCS1PublicKey", "AES128GCM",
	} {
		assert.Empty(t, indexOf("use "+word+" here").Scan("x = "+word), word)
	}
	assert.NotEmpty(t, indexOf("use 0x5eb3aa90c1d7f2 here").Scan("x = 0x5eb3aa90c1d7f2"))
}

func TestACardIsFoundBesideOtherNumbers(t *testing.T) {
	const card = "4111 2222 3333 4444"
	for _, text := range []string{"2024 @", "@ 2024", "1001 2024 @ 0930", "No.@", "12 @"} {
		require.NotEmpty(t, indexOf(strings.Replace(text, "@", card, 1)).Scan(card), text)
	}
}
