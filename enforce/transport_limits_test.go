package enforce_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/verdict"
)

func sized(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.URL.RawQuery)
	w.Header().Set("Content-Length", r.URL.RawQuery)
	_, _ = w.Write(make([]byte, size))
}

func TestTheLoopGuardComparesResponsesOfUpToOneMiB(t *testing.T) {
	s := newSite(t, sized)
	for size, loops := range map[int]bool{1 << 20: true, 1<<20 + 1: false} {
		b, url := newDesk(t, reaching(s)+"guards: {loop: {repeats: 2}}").browser(nil), s.URL+"?"+strconv.Itoa(size)
		b.fetch("GET", url, "")
		b.fetch("GET", url, "")
		if _, err := b.try(b.request("GET", url, "")); loops {
			refusal(t, err, verdict.Deny, "guard:loop")
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestASourceSeesResponsesOfUpTo16MiB(t *testing.T) {
	s := newSite(t, sized)
	for size, labels := range map[int]int{16 << 20: 0, 16<<20 + 1: 1} {
		b := newDesk(t, reaching(s)+`sources: [{label: short, when: tool == "http" && size(result) < 5}]`).browser(nil)
		b.open("GET", s.URL+"?"+strconv.Itoa(size), "")
		assert.Len(t, b.session.Labels(), labels, "a stream gets every label that it might")
	}
}
