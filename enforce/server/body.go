package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// maxBody leaves room around the largest arguments that the gate takes.
const maxBody = canon.MaxJSONSize + 1<<20

// query makes an endpoint that takes a JSON object by POST and answers in JSON.
func (s *Server) query(answer func(*visit, object) (any, error)) http.Handler {
	return s.authenticated(func(w http.ResponseWriter, r *http.Request, v *visit) error {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			return fail(http.StatusMethodNotAllowed, "use POST")
		}
		root, err := readBody(w, r)
		if err != nil {
			return err
		}
		reply, err := answer(v, root)
		if err == nil {
			writeJSON(w, reply)
		}
		return err
	})
}

func readBody(w http.ResponseWriter, r *http.Request) (object, error) {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return object{}, fail(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB", maxBody>>20)
	} else if err != nil {
		return object{}, fail(http.StatusBadRequest, "the body could not be read: %w", err)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := canon.ValidObject(text); err != nil {
		return object{}, fail(http.StatusBadRequest, "the body is no JSON object: %w", err)
	}
	root := object{err: new(error)}.split(text)
	return root, *root.err
}
