package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An input is a file whose reads end at a signal, and show their progress.
type input struct {
	io.Reader
	done, size int64
	show       func(done, total int64)
	hide       func()
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.Reader.Read(p)
	in.done += int64(n)
	in.show(in.done, in.size)
	return n, err
}

// withInput opens a file, or for "-" standard input.
func withInput(ctx context.Context, name string, use func(*input) error) (err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return err
		}
		defer file.Close()
	}
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(errors.New("interrupted")) })
	go func() {
		_, err := io.Copy(w, file)
		w.CloseWithError(err)
	}()
	in := &input{Reader: r}
	// Answers on the terminal are progress enough.
	if info, err := file.Stat(); err == nil && !isTerminal(os.Stdout) {
		in.size = info.Size()
	}
	in.show, in.hide = progress("reading")
	defer in.hide()
	return use(in)
}

// readText reads a file that a person may have saved again: it drops a byte
// order mark, follows one for UTF-16, and ends each line with a line feed alone.
func readText(ctx context.Context, name string, limit int64) (content []byte, err error) {
	err = withInput(ctx, name, func(in *input) error {
		content, err = io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), limit+1))
		if int64(len(content)) > limit {
			return fmt.Errorf("%s is longer than %d KiB", name, limit>>10)
		}
		return err
	})
	plain := content[:0]
	for line := range bytes.Lines(content) {
		plain = append(append(plain, bytes.TrimRight(line, " \t\r\n")...), '\n')
	}
	return plain, err
}
