// Package watch keeps a store's watchers.
package watch

import "sync"

// A List tells watchers of changed keys, at a cost that does not grow with the
// number of watchers of other prefixes. The zero value is ready to use.
type List struct {
	mu       sync.RWMutex
	byLength map[int]map[string]map[*watcher]struct{}
}

type watcher struct{ changed func(key string) }

// Add registers changed for the keys under prefix. Once stop has returned,
// changed is not called again.
func (l *List) Add(prefix string, changed func(key string)) (stop func()) {
	w, n := &watcher{changed}, len(prefix)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byLength == nil {
		l.byLength = map[int]map[string]map[*watcher]struct{}{}
	}
	if l.byLength[n] == nil {
		l.byLength[n] = map[string]map[*watcher]struct{}{}
	}
	prefixes := l.byLength[n]
	if prefixes[prefix] == nil {
		prefixes[prefix] = map[*watcher]struct{}{}
	}
	prefixes[prefix][w] = struct{}{}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if delete(prefixes[prefix], w); len(prefixes[prefix]) == 0 {
			delete(prefixes, prefix)
		}
	}
}

// Tell calls the watchers of each key.
func (l *List) Tell(keys []string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, key := range keys {
		for n, prefixes := range l.byLength {
			if n > len(key) {
				continue
			}
			for w := range prefixes[key[:n]] {
				w.changed(key)
			}
		}
	}
}

// Missed tells every watcher that any key may have changed.
func (l *List) Missed() {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, prefixes := range l.byLength {
		for _, watchers := range prefixes {
			for w := range watchers {
				w.changed("")
			}
		}
	}
}
