package canon

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func TestRequestDerivesItsParts(t *testing.T) {
	const url = "HTTPS://user:pw@Bücher.Example.:8443/a/..%2Fb//%63/.?q=a+b%21&x=1;y=%zz&r=1&r=2&s=1&s=1#top"
	s, err := requestStep(map[string]any{
		"url": url, "method": "post", "body": "\ufeff {\"n\": 1}",
		"headers": map[string]any{"Accept": []any{"a", "b"}, "HOST": "xn--bcher-kva.example"},
	})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"url": url, "method": "POST", "body": "\ufeff {\"n\": 1}", "json": map[string]any{"n": int64(1)},
		"headers": map[string]any{"accept": "a, b", "host": "xn--bcher-kva.example"},
		"scheme":  "https", "host": "xn--bcher-kva.example", "port": int64(8443), "path": "/b/c/",
		"query": map[string]any{"q": "a b!", "x": "1;y=%zz", "r": verdict.Unknown{}, "s": "1"},
	}, s.Args())
}

func TestBodyIsJSONOnlyIfAllWouldReadItAlike(t *testing.T) {
	for body, want := range map[string]any{`a=1`: nil, `12`: nil, `[1]`: []any{int64(1)}, `{"a":1} {"a":2}`: verdict.Unknown{}} {
		s, err := requestStep(map[string]any{"url": "http://a.example", "body": body})
		require.NoError(t, err)
		assert.Equal(t, want, s.Args()["json"], body)
	}
	s, err := requestStep(map[string]any{"url": "http://a.example", "body": "packed", "headers": map[string]any{"Content-Encoding": "gzip"}})
	require.NoError(t, err)
	assert.Equal(t, verdict.Unknown{}, s.Args()["json"])
}

func TestBadRequestsNameTheCauseAndNoContent(t *testing.T) {
	const good = "https://secret.example/"
	for cause, list := range map[string][]map[string]any{
		"missing":      {{}},
		"must begin":   {{"url": "file:///secret"}, {"url": "secret.example/a"}},
		"no host":      {{"url": "http:secret"}, {"url": "http:///secret"}},
		"not parse":    {{"url": good + "%zz"}, {"url": good + "\n"}, {"url": `http://a.example\@secret.example`}},
		"valid name":   {{"url": "http://secret..example"}, {"url": "http://1.2.3.256"}, {"url": "http://09.1"}, {"url": "http://:80"}},
		"between":      {{"url": "http://secret:65616"}, {"url": "http://secret:0"}},
		"derives":      {{"url": good, "host": "a"}, {"url": good, "JSON": 1}, {"url": good, "\u017fcheme": "a"}},
		"letter case":  {{"url": good, "URL": good}, {"url": good, "headers": map[string]any{"a": "1", "A": "2"}}},
		"Host header":  {{"url": good, "headers": map[string]any{"Host": "b.example"}}, {"url": good, "headers": map[string]any{"host": "secret.example:1"}}},
		"not allow":    {{"url": good, "headers": map[string]any{"a": "secret\r\nHost: b"}}},
		"HTTP method":  {{"url": good, "method": "GET /secret"}},
		"ambiguous JS": {{"url": good, "body": `{"secret":1,"secret":2}`}},
	} {
		for _, args := range list {
			_, err := requestStep(args)
			require.ErrorContains(t, err, cause, args)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestEverySpellingOfAnAddress(t *testing.T) {
	for _, name := range []string{
		"127.0.0.1", "127.1", "127.0.1", "2130706433", "0x7F000001", "0X7f.1", "0177.0.0.01", "017700000001", "127.0.0.1.",
		"127.0x0.0x.1", "::ffff:127.0.0.1", "::FFFF:7f00:1", "１２７。０。０。１", "LocalHost.", "a.localhost",
	} {
		_, addr, err := Host(name)
		require.NoError(t, err, name)
		assert.Equal(t, "127.0.0.1", addr.String(), name)
	}
	for name, want := range map[string]string{"FE80:0::1%eth0": "fe80::1", "1.example": "1.example", "my_db": "my_db", "3com": "3com"} {
		host, _, err := Host(name)
		require.NoError(t, err)
		assert.Equal(t, want, host)
	}
}

func TestPublic(t *testing.T) {
	for want, list := range map[bool][]string{
		true: {"1.1.1.1", "100.128.0.0", "172.32.0.1", "223.255.255.255", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808", "2002:808:808::", "2001:3::1"},
		false: {
			"0.0.0.0", "10.1.1.1", "100.64.0.1", "127.9.9.9", "169.254.1.1", "172.31.0.1", "192.0.0.192", "192.168.0.1", "198.19.0.1", "224.0.0.1",
			"255.255.255.255", "::", "::1", "::8.8.8.8", "::ffff:10.0.0.1", "::ffff:0:10.0.0.1", "64:ff9b::7f00:1", "64:ff9b:1::808:808",
			"2002:a00:1::", "2001::1", "2001:db8::1", "3fff::1", "5f00::1", "fd00::1", "fe80::1", "ff02::1", "2606:4700::1%eth0",
		},
	} {
		for _, text := range list {
			assert.Equal(t, want, Public(netip.MustParseAddr(text)), text)
		}
	}
	assert.False(t, Public(netip.Addr{}))
}

func FuzzRequest(f *testing.F) {
	f.Add("https://a@Bücher.example.:1/a/../%2e?q=%41")
	f.Add("ws://[::ffff:1.2.3.4%25a]/")
	f.Add("http://0x7f.1")
	f.Fuzz(func(t *testing.T, url string) {
		s, err := requestStep(map[string]any{"url": url})
		if err != nil {
			return
		}
		host, addr, err := Host(s.Host)
		require.NoError(t, err)
		require.Equal(t, s.Host, host)
		require.Equal(t, s.Addr, addr)
		require.NotContains(t, s.Args()["path"].(string)+"/", "/../")
	})
}

func TestAToolMayIgnoreMethodAndHeaders(t *testing.T) {
	readings := func(args map[string]any, from map[string]string, listed bool) (all []string) {
		args["url"] = "https://example.com"
		call, err := new(Resolver).ExpandTool(verdict.HTTP, args, from, listed)
		require.NoError(t, err)
		for _, s := range call.Steps {
			all = append(all, fmt.Sprint(s.Method, " ", s.Headers, " ", s.Incidental))
		}
		return all
	}
	type object = map[string]any
	assert.Equal(t, []string{"HEAD map[] false", "GET map[] true"}, readings(object{"method": "HEAD"}, nil, false))
	assert.Equal(t, []string{"GET map[dry:1] false", "GET map[] true"}, readings(object{"headers": object{"Dry": "1"}}, nil, false))
	assert.Equal(t, []string{"GET map[] false"}, readings(object{"method": "get", "headers": object{}}, nil, false))
	assert.Equal(t, []string{"HEAD map[] false"}, readings(object{"method": "HEAD"}, nil, true))
	assert.Equal(t, []string{"HEAD map[] false"}, readings(object{"verb": "HEAD"}, map[string]string{"method": "verb"}, false))
}

// FuzzQuery holds queryOf to net/url, where that reads the whole query.
func FuzzQuery(f *testing.F) {
	f.Add("a=1&b=%41+c&&a=2&d&%3d=%2")
	f.Add("a=1&a=%31&b=%41")
	f.Fuzz(func(t *testing.T, raw string) {
		got := queryOf(raw)
		values, err := url.ParseQuery(raw)
		if err != nil {
			return
		}
		want := map[string]any{}
		for name, list := range values {
			if want[name] = list[0]; len(slices.Compact(list)) > 1 {
				want[name] = verdict.Unknown{}
			}
		}
		require.Equal(t, want, got)
	})
}

// FuzzInetAton spells an address in each way that inet_aton takes.
func FuzzInetAton(f *testing.F) {
	f.Add(uint32(0x7f000001), uint8(1), uint8(0b0110))
	f.Fuzz(func(t *testing.T, value uint32, dots, bases uint8) {
		var parts []string
		for i := range dots%4 + 1 {
			n := value << (8 * i) >> 24
			if i == dots%4 {
				n = value << (8 * i) >> (8 * i)
			}
			parts = append(parts, fmt.Sprintf([]string{"%d", "0%o", "0x%x", "0X00%X"}[bases>>(2*i)&3], n))
		}
		_, addr, err := Host(strings.Join(parts, "."))
		require.NoError(t, err)
		require.Equal(t, binary.BigEndian.AppendUint32(nil, value), addr.AsSlice())
	})
}

func TestLimitOfAURLFromBothSides(t *testing.T) {
	const start = "https://example.com/"
	longest := start + strings.Repeat("a", maxURL-len(start))
	_, err := requestStep(map[string]any{"url": longest})
	require.NoError(t, err)
	_, err = requestStep(map[string]any{"url": longest + "a"})
	assert.ErrorContains(t, err, "1048576 bytes")
}

func TestABodyOfTooManyValuesIsUnknown(t *testing.T) {
	for items, known := range map[int]bool{10_000_000: true, 10_000_009: false} {
		s, err := requestStep(map[string]any{"url": "https://example.com", "body": "[" + strings.Repeat("1,", items-1) + "1]"})
		require.NoError(t, err)
		_, unknown := s.JSON.(verdict.Unknown)
		assert.Equal(t, known, !unknown)
	}
}
