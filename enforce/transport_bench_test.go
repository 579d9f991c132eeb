package enforce_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkTransport takes turns between a bare request on loopback, the same
// through the gate, and two Do calls: one with the request's arguments, one of a
// plain tool. It reports medians, since a request varies by more than the gate adds.
func BenchmarkTransport(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"shipped"}`) }))
	defer server.Close()
	config := inMemory(b, reaching(&site{host: server.Listener.Addr().String()}))
	config.Buffered = true
	d := openDesk(b, config)
	get := func(via http.RoundTripper) func(string) error {
		return func(url string) error {
			req, _ := http.NewRequestWithContext(d.ctx, http.MethodGet, url, nil)
			req.Header.Set("Accept", "application/json")
			resp, err := via.RoundTrip(req)
			if err != nil {
				return err
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			return resp.Body.Close()
		}
	}
	do := func(tool string) func(string) error {
		return func(url string) error {
			_, err := d.Do(d.ctx, tool, `{"method":"GET","url":"`+url+`","headers":{"accept":"application/json"}}`, returning(`{"status":"shipped"}`))
			return err
		}
	}
	ways := []func(string) error{get(server.Client().Transport), get(d.Transport(nil)), do("http"), do("get_order")}
	times := make([][]time.Duration, len(ways))
	for n := 0; b.Loop(); n++ {
		for i, way := range ways {
			for run := range 8 { // the first pays for the change of work
				url := server.URL + "/orders/" + strconv.Itoa((n*len(ways)+i)*8+run)
				begun := time.Now()
				err := way(url)
				if took := time.Since(begun); run > 0 {
					times[i] = append(times[i], took)
				}
				require.NoError(b, err)
			}
		}
	}
	median := func(i int) float64 {
		slices.Sort(times[i])
		return float64(times[i][len(times[i])/2])
	}
	added := median(1) - median(0)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "bare-ns")
	b.ReportMetric(added, "added-ns")
	b.ReportMetric(added/median(2), "added/Do(http)")
	b.ReportMetric(added/median(3), "added/Do(plain)")
}
