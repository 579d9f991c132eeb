package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
	"k8s.io/klog/v2"

	"github.com/stilegate/stilegate/audit"
)

const entrySize = 400

func appends(b *bench) {
	klog.SetLogger(logr.Discard()) // Tessera announces each new log
	for _, writers := range []int{1, b.size(64), b.size(1024)} {
		// Tessera writes a batch once it is full, so its best size depends on the writers.
		contenders := []contender{b.auditLog(writers), b.tessera(writers, writers)}
		if writers > 1 {
			contenders = append(contenders, b.tessera(writers, writers/2))
		}
		times := b.raceOnDisk(contenders...)
		b.faster(fmt.Sprintf("Durable appends, writers: %d", writers), times[0].in(perSecond), best(times[1:]).in(perSecond), 5)
	}
	b.logFloor()
}

// inWaves gives every writer the same number of appends, so that none waits
// for a batch that cannot fill, and returns the time for n of them.
func inWaves(writers, n int, timed func(total int) time.Duration) time.Duration {
	total := (n + writers - 1) / writers * writers
	return time.Duration(float64(timed(total)) * float64(n) / float64(total))
}

// auditLog appends entries of entrySize bytes, each with 80 more of encrypted
// content. Its time runs until all are in tiles, under a signed checkpoint.
func (b *bench) auditLog(writers int) contender {
	decision, content := &audit.Decision{Reason: strings.Repeat("r", 166)}, &audit.Content{Args: make([]byte, 80)}
	return contender{"Stilegate", func(n int) time.Duration {
		dir := b.folder()
		defer os.RemoveAll(dir)
		log := must(audit.Open(b.ctx, audit.Dir(dir), audit.Options{Secret: make([]byte, 32)}))
		defer log.Close()
		return inWaves(writers, n, func(total int) time.Duration {
			began := time.Now()
			inParallel(writers, total, func(int, int) { must(log.Decide(decision, content)) })
			check(log.Flush(b.ctx))
			took := time.Since(began)
			expect("the size of the log", must(audit.Verify(b.ctx, audit.Dir(dir), audit.VerifyOptions{})).Size, int64(total))
			return took
		})
	}}
}

// tessera's time ends with the last append, before its checkpoint.
func (b *bench) tessera(writers, batch int) contender {
	key, _, err := note.GenerateKey(rand.Reader, "bench")
	check(err)
	entry := make([]byte, entrySize)
	return contender{"Tessera", func(n int) time.Duration {
		ctx, stop := context.WithCancel(b.ctx)
		defer stop()
		options := tessera.NewAppendOptions().WithCheckpointSigner(must(note.NewSigner(key))).
			WithBatching(uint(batch), 20*time.Millisecond).WithCheckpointInterval(time.Minute)
		appender, _, reader, err := tessera.NewAppender(ctx, must(posix.New(ctx, posix.Config{Path: b.folder()})), options)
		check(err)
		return inWaves(writers, n, func(total int) time.Duration {
			took := inParallel(writers, total, func(int, int) { must(appender.Add(ctx, tessera.NewEntry(entry))()) })
			expect("the size of Tessera's log", must(reader.IntegratedSize(ctx)), uint64(total))
			return took
		})
	}}
}
