package wire

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReplyIsAStreamPastItsLimitsAndLosesNothing(t *testing.T) {
	const most = 100 << 10
	for _, c := range []struct {
		size, stated int
		takes        time.Duration
		whole        bool
	}{
		{most, most, time.Hour, true}, {most + 1, most + 1, 0, false},
		{most, -1, 499 * time.Millisecond, true}, {most, -1, 501 * time.Millisecond, false}, {most + 1, -1, 0, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			body, server := io.Pipe()
			time.AfterFunc(c.takes, func() {
				_, err := io.WriteString(server, strings.Repeat("x", c.size))
				server.CloseWithError(err)
			})
			all, whole := Gather(&http.Response{ContentLength: int64(c.stated)}, body, most)
			assert.Equal(t, c.whole, whole, "%+v", c)
			read, err := io.Copy(io.Discard, all)
			require.NoError(t, err)
			assert.EqualValues(t, c.size, read)
		})
	}
}
