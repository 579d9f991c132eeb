package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/server"
)

func BenchmarkEvaluations(b *testing.B) {
	item := object(call("refund", `{"amount": 5, "order_id": "A-1001", "note": "The parcel came late."}`))
	for name, body := range map[string]string{
		evaluation:       object(asAda, item[1:len(item)-1]),
		evaluation + "s": object(asAda, `"evaluations": [`+item+strings.Repeat(","+item, 999)+`]`),
	} {
		b.Run(name[len("/access/v1/"):], func(b *testing.B) {
			telemetry, err := server.NewTelemetry(b.Context(), "")
			require.NoError(b, err)
			s := newSite(b, server.Config{Telemetry: telemetry, Rate: 1e9})
			conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", strings.TrimPrefix(s.server.URL(), "http://"))
			require.NoError(b, err)
			defer conn.Close()
			in, request := bufio.NewReader(conn), fmt.Appendf(nil,
				"POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
				name, s.issue(server.Credential{}), len(body), body)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = conn.Write(request)
				resp, err := http.ReadResponse(in, nil)
				if err != nil || resp.StatusCode != http.StatusOK {
					b.Fatal(resp, err)
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
		})
	}
}
