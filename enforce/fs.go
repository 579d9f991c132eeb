package enforce

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/files"
	"github.com/stilegate/stilegate/verdict"
)

// An FS reads and writes files for one session, each time as a call of file.read
// or file.write. It opens the very path that was judged: a symbolic link that
// appears in between is an error. A hard link is a file like any other.
//
// Its errors are [*fs.PathError]. A refused call's holds a [*Refusal], and is
// [fs.ErrPermission].
type FS struct {
	gate *Gate
	ctx  context.Context
}

// FS returns the files as the session in ctx may use them, from Config.Root on.
func (g *Gate) FS(ctx context.Context) *FS { return &FS{g, ctx} }

// Open implements [fs.FS], and so takes only names such as "data/a.csv". A folder
// lists only what the role may read. A file that a source may label is read
// whole first, up to 256 MiB, so that the session has the label before the agent
// has a byte. Other files are streamed. Opening a file again is no loop.
func (f *FS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, pathError("open", name, fs.ErrInvalid)
	}
	file, _, err := f.read(name, false)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return file, nil
}

// ReadPath returns a file's content, up to 256 MiB, or a folder's names, one a
// line. It takes any path, absolute or relative, as an agent writes it.
func (f *FS) ReadPath(name string) ([]byte, error) {
	file, content, err := f.read(name, true)
	if err == nil {
		err = file.Close()
	}
	return content, pathError("read", name, err)
}

func (f *FS) read(name string, whole bool) (file *files.File, content []byte, err error) {
	err = f.do(verdict.FileRead, name, "", func(c *call, o *outcome) (err error) {
		file, err = f.gate.tree.Open(c.Acts[0].Step.Path, path.Base(name), func(entry string) bool {
			return (c.Reach.Scope == nil || c.Reach.Scope.Read(entry)) && !c.Edition.Own.Holds(entry)
		})
		if err != nil {
			return err
		}
		if o.unknown = !whole; whole || c.adapter.(*fileCall).labelled {
			content, err = file.Load()
			o.result = content
		} else if info, _ := file.Stat(); !info.IsDir() {
			o.size = info.Size()
		}
		return err
	})
	if err != nil {
		if file != nil {
			file.Close()
		}
		return nil, nil, err
	}
	return file, content, nil
}

// WriteFile replaces a file's content, or makes the file and the folders above
// it. It takes any path. Rules and guards see all of the content. If that is
// binary or over 15 MiB, the log and an approver get its start and its hash.
func (f *FS) WriteFile(name string, data []byte, perm fs.FileMode) error {
	text := string(data)
	return pathError("write", name, f.do(verdict.FileWrite, name, text, func(c *call, _ *outcome) error {
		judged, ok := c.Action.Args["content"].(string)
		if !ok {
			return NoEffect(errors.New("a rule set the content to something other than text"))
		} else if judged != text {
			data = []byte(judged)
		}
		return f.gate.tree.Write(c.Acts[0].Step.Path, data, perm)
	}))
}

// MkdirAll makes a folder and those above it. It is a write of no content.
func (f *FS) MkdirAll(name string) error {
	return pathError("mkdir", name, f.do(verdict.FileWrite, name, "", func(c *call, _ *outcome) error {
		return f.gate.tree.MkdirAll(c.Acts[0].Step.Path)
	}))
}

// Remove removes a file or an empty folder. It is a write of no content. It does
// not remove a symbolic link, since what is judged is where the link leads.
func (f *FS) Remove(name string) error {
	return pathError("remove", name, f.do(verdict.FileWrite, name, "", func(c *call, _ *outcome) error {
		given := strings.TrimRight(c.Action.Args["path"].(string), "/")
		if !filepath.IsAbs(given) {
			given = c.Edition.Root() + "/" + given
		}
		if _, err := os.Readlink(given); err == nil {
			return NoEffect(errors.New("it is a symbolic link"))
		}
		return f.gate.tree.Remove(c.Acts[0].Step.Path)
	}))
}

// do runs act as one call. Only a write has content.
func (f *FS) do(tool, name, content string, act func(*call, *outcome) error) error {
	adapter := new(fileCall)
	if tool == verdict.FileWrite {
		adapter.content = canon.Payload{Name: "content", Text: content}
	}
	c, err := f.gate.begin(f.ctx, request{tool: tool, args: adapter.content.Args(map[string]any{"path": name}), adapter: adapter})
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		return forbidden{refusal}
	} else if err != nil {
		return err
	}
	var o outcome
	o.err = act(c, &o)
	if inner, ok := errors.AsType[*fs.PathError](o.err); ok { // the caller adds the path as it was given
		o.err = inner.Err
	}
	_, err = c.end(&o)
	return err
}

// A fileCall is the adapter for one access.
type fileCall struct {
	content  canon.Payload
	labelled bool // whether a source may label the result
}

func (f *fileCall) examine(c *call) error {
	f.content.Restore(c.Action.Args)
	return nil
}

func (f *fileCall) prepare(c *call) error {
	f.labelled = len(c.Acts[0].Plan.MayLabel(c.Acts[0].Action)) > 0
	return nil
}

// forbidden is a refusal that code written for files can recognise.
type forbidden struct{ *Refusal }

func (e forbidden) Unwrap() []error { return []error{e.Refusal, fs.ErrPermission} }

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
