package taint

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextThatCameInBase64IsFoundDecoded(t *testing.T) {
	const file = "Zoë's notes???\r\n\tthe merger closes on Friday, and nobody may know>>>\nmail zoe@example.com"
	for _, encoded := range []string{
		std(file), wrap(std(file), 60, "\n") + "\n", base64.RawURLEncoding.EncodeToString([]byte(file)), std(std(file)),
	} {
		x := indexOf(map[string]any{"content": encoded})
		for _, sent := range []string{encoded, file[20:55], "to zoe@example.com"} {
			assert.NotEmpty(t, x.Scan(sent), "%q from %q", sent, encoded)
		}
	}
	assert.Nil(t, textInBase64([]byte(std("an image\x89PNG\x00\x01\x02"))))
	assert.Nil(t, textInBase64([]byte("getCustomerDetails")))
}

func TestKeysThatAreDataAreFound(t *testing.T) {
	for _, key := range []string{
		"The merger with Acme closes on Friday at noon", "/srv/deals/acme-merger-term-sheet.docx", "3f2b8c1e-9d4a-4e7b-a6c5-0d1e2f3a4b5c",
		"sk-live-abcdefgh1", "xKfPq7WzRtYb2NmQ", "DE89370400440532013000", "93f0071ab452", "AKIAQWERTYUIOPASDFGH", strings.Repeat("confidential_", 5),
	} {
		for _, content := range []any{map[string]any{key: true}, `log: {"a": 1, "` + key + `": true}`} {
			assert.NotEmpty(t, indexOf(content).Scan("see "+key), "%q", content)
		}
	}
	for _, name := range []string{
		"total_revenue_for_fiscal_year_2024", "Total amount (including tax) in USD", "x509CertificateSha256Fingerprint", "revenue_total_2024",
		"revenue_2023_2024", "FY2024Q1", "sk_learn_version",
		"org.opencontainers.image.documentation", strings.Repeat("confidential_", 5)[1:], "お客様の配送先住所の郵便番号と建物名",
	} {
		for _, content := range []any{map[string]any{name: true}, `log: {"a": 1, "` + name + `": true}`} {
			assert.Empty(t, indexOf(content).Scan(map[string]any{name: false}), "%q", content)
		}
	}
}

func TestALongAddressIsFoundInAnyCase(t *testing.T) {
	const address = "christopher.montgomery@mail.example.com"
	x := indexOf("write to " + address)
	assert.NotEmpty(t, x.Scan(strings.ToUpper(address)))
	assert.Empty(t, x.Scan("chris@mail.example.com"))
}

func TestLimitsOfWhatIsFound(t *testing.T) {
	const run = "a run of exactly thirty-two byte"
	assert.NotEmpty(t, indexOf(run).Scan(std(std(std(std(run))))))
	assert.Empty(t, indexOf(run).Scan(std(std(std(std(std(run)))))))
	for secret, found := range map[string]int{"tulip": 0, "tulips": 1, "tulips!": 1, "tulips!!": 1} {
		x := indexOf(map[string]any{"password": secret})
		for at := range 600 {
			assert.Len(t, x.Scan(strings.Repeat("-", at)+secret+strings.Repeat("-", at%9*40)), found, "%q at %d", secret, at)
		}
	}
}

func TestTextLenMatchesItsDefinition(t *testing.T) {
	for c := range 256 {
		for at := range 17 {
			text := []byte("~ some plain text ~")
			want := len(text)
			if text[at] = byte(c); class[c]&printable == 0 {
				want = at
			}
			assert.Equal(t, want, textLen(text))
		}
	}
}
