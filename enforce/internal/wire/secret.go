package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
)

// Secrets are the credentials that a request carries, which its reply may not show.
type Secrets [][]byte

// minMasked is the length below which a secret would be found in ordinary text.
const minMasked = 6

// mask overwrites each secret with as many stars, so that lengths stay true.
func (s Secrets) mask(data []byte) []byte {
	for _, secret := range s {
		for rest := data; ; {
			at := bytes.Index(rest, secret)
			if at < 0 {
				break
			}
			copy(rest[at:], bytes.Repeat([]byte("*"), len(secret)))
			rest = rest[at+len(secret):]
		}
	}
	return data
}

func (s Secrets) maskText(text string) string { return string(s.mask([]byte(text))) }

// MaskError returns err, or only its masked text if that shows a secret.
func (s Secrets) MaskError(err error) error {
	if len(s) > 0 && err != nil {
		if text := s.maskText(err.Error()); text != err.Error() {
			return errors.New(text)
		}
	}
	return err
}

func (s Secrets) maskHeader(header http.Header) {
	for _, values := range header {
		for i := range values {
			values[i] = s.maskText(values[i])
		}
	}
}

// Mask masks a reply's status and headers, and returns a reader of its masked body.
func (s Secrets) Mask(resp *http.Response) io.Reader {
	if len(s) == 0 {
		return resp.Body
	}
	resp.Status = s.maskText(resp.Status)
	s.maskHeader(resp.Header)
	return &masker{secrets: s, resp: resp, from: resp.Body, buffer: make([]byte, 0, 16<<10)}
}

type masker struct {
	secrets     Secrets
	resp        *http.Response
	from        io.Reader
	buffer      []byte
	ready, held []byte // parts of buffer; held may be the start of a secret
	err         error
}

func (m *masker) Read(p []byte) (int, error) {
	for len(m.ready) == 0 && m.err == nil {
		m.buffer = slices.Grow(append(m.buffer[:0], m.held...), bytes.MinRead)
		n, err := m.from.Read(m.buffer[len(m.buffer):cap(m.buffer)])
		data := m.secrets.mask(m.buffer[:len(m.buffer)+n])
		end := len(data)
		if m.err = m.secrets.MaskError(err); err != nil {
			m.secrets.maskHeader(m.resp.Trailer)
		} else if m.resp.StatusCode != http.StatusSwitchingProtocols { // there, the peer may be waiting for an answer
			end -= m.secrets.begun(data)
		}
		m.ready, m.held = data[:end], data[end:]
	}
	n := copy(p, m.ready)
	if m.ready = m.ready[n:]; len(m.ready) > 0 {
		return n, nil
	}
	return n, m.err
}

// begun returns how many of the last bytes of data could be the start of a secret.
func (s Secrets) begun(data []byte) (most int) {
	for _, secret := range s {
		for n := min(len(secret)-1, len(data)); n > most; n-- {
			if bytes.HasSuffix(data, secret[:n]) {
				most = n
			}
		}
	}
	return most
}
