package taint

import (
	"encoding/base64"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestNothingIsLostWherePagesMeet(t *testing.T) {
	r := seeded(11)
	const run, secret = "Zoë's \"plan\" <for> the third\nquarter", "swordfish"
	record := quoted(quoted(`{"password": "` + secret + `", "note": ` + quoted(run) + `}`))
	for _, filler := range []string{prose(r, 2*pageSize), randomText(r, "的一是不了人我在有他", 2*pageSize)} {
		for _, cut := range []int{pageSize, pageSize + 2*overlap} {
			for at := cut - len(record); at < cut+9; at += 9 {
				x := indexOf(strings.ToValidUTF8(filler[:at], "") + record + filler[:3*overlap+300])
				require.NotEmpty(t, x.Scan(secret), at)
				require.NotEmpty(t, x.Scan(run[:runLen]), at)
			}
		}
	}
	text := prose(r, 3*pageSize)
	x := indexOf(text)
	for at := range len(text) - runLen {
		require.NotEmpty(t, x.Scan(text[at:at+runLen]), at)
	}
}

func TestRunsAmongBoilerplateAreFound(t *testing.T) {
	r := seeded(12)
	var b strings.Builder
	for range 200 {
		fmt.Fprintf(&b, "| %-*s| %*d |%s", r.IntN(50), prose(r, r.IntN(9)), r.IntN(50), r.IntN(1e5), strings.Repeat("-", r.IntN(40)))
	}
	table := b.String()
	x := indexOf(table)
	for at := range len(table) - runLen {
		run := table[at : at+runLen]
		require.Equal(t, hasSubstance([]byte(run)), x.Scan(run) != nil, "%q", run)
	}
	assert.Less(t, footprint(x), len(table)*5/4)
}

func TestALargeTextTakesLittleMoreMemoryThanItsIndex(t *testing.T) {
	r := seeded(13)
	var b strings.Builder
	for b.Len() < 8<<20 {
		fmt.Fprintf(&b, `{"text": "%s\n"}`, prose(r, 2000))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	data, err := indexOf(b.String()).MarshalBinary()
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, len(data), b.Len())
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*b.Len()), "the prints, their table and its stored form")
}

func TestAPileMakesASortedSet(t *testing.T) {
	r := seeded(14)
	for _, n := range []int{0, 1, 33, blockLen, blockLen + 1, 5 * blockLen} {
		for _, kinds := range []uint64{3, uint64(n) + 1, printMask} {
			var p pile
			var want, got []uint64
			for range n {
				want = append(want, r.Uint64N(kinds)*0x9e3779b97f4a7c15&printMask)
				p.add(want[len(want)-1])
			}
			made := p.table()
			for c := made.cursor(); c.print != noPrint; c.next() {
				_, found := made.find(c.print)
				require.True(t, found)
				got = append(got, c.print)
			}
			require.Equal(t, slices.Compact(slices.Sorted(slices.Values(want))), got)
		}
	}
}

func TestTheShortestOfEachKind(t *testing.T) {
	for found, short := range map[string]string{
		"412345678901": "41234567890", "123-45-6789": "123-45-678", "9f8e7d6c": "9f8e7d6", "WXQ237815641": "WXQ23781564",
		"a run of exactly thirty-two byte": "a run of exactly thirty-one byt",
	} {
		assert.NotEmpty(t, indexOf(found).Scan(found), found)
		assert.Empty(t, indexOf(short).Scan(short), short)
	}
	for key, found := range map[string]int{"these seven words make this key content": 1, "these six words name some property": 0} {
		assert.Len(t, indexOf(map[string]any{key: 1}).Scan(key), found, key)
	}
}

func TestNamesAreNoContentWherePagesMeet(t *testing.T) {
	const name = "customer_shipping_address_line_one"
	x := indexOf("log: {" + strings.Repeat("\n  \""+name+"\": 1,", 4*pageSize/len(name)))
	assert.Empty(t, x.Scan(name))
}
