package audit

import (
	"bytes"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

// Memory returns a storage that lasts as long as the value. It holds every
// entry, so it grows without bound.
func Memory() Storage { return &memory{dirs: map[string]map[string][]byte{}} }

type memory struct {
	update sync.Mutex

	mu      sync.Mutex
	dirs    map[string]map[string][]byte
	batches []heldBatch
	end     int64
}

type heldBatch struct {
	first, end int64
	data       []byte
}

func (m *memory) Append(_ context.Context, batch []byte, n int, _ bool) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first := m.end
	if n > 0 {
		m.end += int64(n)
		m.batches = append(m.batches, heldBatch{first, m.end, bytes.Clone(batch)})
	}
	return first, nil
}

func (m *memory) Journal(_ context.Context, from int64, fn func(int64, []byte) error) error {
	m.mu.Lock()
	batches := slices.Clone(m.batches)
	m.mu.Unlock()
	for _, b := range batches {
		if b.end > from {
			if err := fn(b.first, b.data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *memory) Read(_ context.Context, name string, buf []byte) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.dirs[path.Dir(name)][name]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return append(buf, data...), nil
}

func (m *memory) Update(_ context.Context, fn func(Tx) error) error {
	m.update.Lock()
	defer m.update.Unlock()
	return fn(m)
}

func (m *memory) Close() error { return nil }

func (m *memory) Put(name string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir := path.Dir(name)
	if m.dirs[dir] == nil {
		m.dirs[dir] = map[string][]byte{}
	}
	m.dirs[dir][name] = bytes.Clone(data)
	return nil
}

func (m *memory) Commit(name string, data []byte) error { return m.Put(name, data) }

func (m *memory) RemoveAll(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.dirs[path.Dir(name)], name)
	for dir := range m.dirs {
		if rest, ok := strings.CutPrefix(dir, name); ok && (rest == "" || rest[0] == '/') {
			delete(m.dirs, dir)
		}
	}
	return nil
}

func (m *memory) Trim(end int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batches = slices.DeleteFunc(m.batches, func(b heldBatch) bool { return b.end <= end })
	m.end = max(m.end, end)
	return nil
}

func (m *memory) Seal() (int64, error) { return m.Append(context.Background(), nil, 0, true) }
