package audit

import "context"

// A Storage holds one log for any number of processes: a journal that puts
// batches of entries in order, and named files. It understands neither, and
// never sees a key or content in clear text. Its methods may be called
// concurrently. Package audittest checks an implementation.
//
// A failure stops a [Log] for good, unless it is [ErrUnavailable].
//
// Names are slash-separated. Those under "log/" are the tlog-tiles tree.
type Storage interface {
	// Append adds a batch of n entries to the end of the journal, whole or not
	// at all, and returns the index of the first. With sync it returns only once
	// this batch and all before it are durable. With n == 0 it adds nothing, and
	// so returns the journal's end. It does not wait for Update, and does not
	// keep batch.
	Append(ctx context.Context, batch []byte, n int, sync bool) (first int64, err error)

	// Journal calls fn, in order, with each batch still held that has an entry
	// at index from or later, and stops at fn's first error. The batch is valid
	// only until fn returns. Journal changes nothing.
	Journal(ctx context.Context, from int64, fn func(first int64, batch []byte) error) error

	// Read appends a file to buf and returns the result, or an error that is
	// [io/fs.ErrNotExist]. It changes nothing.
	Read(ctx context.Context, name string, buf []byte) ([]byte, error)

	// Update calls fn while no other Update runs, in any process. fn may call
	// the other methods.
	Update(ctx context.Context, fn func(Tx) error) error

	// Close lets go of open files and the like. The storage can be used again.
	Close() error
}

// A Tx changes the files of a [Storage]. Its methods do not keep data.
type Tx interface {
	// Put writes a file. One that exists is replaced atomically. Until the
	// next Commit, which may be the one to report a failure, a new file may be
	// incomplete or missing.
	Put(name string, data []byte) error

	// Commit makes every Put so far durable, and then writes one more file,
	// atomically and durably. Read sees them all once it has returned.
	Commit(name string, data []byte) error

	// RemoveAll removes a file, or all whose names start with name and a slash.
	RemoveAll(name string) error

	// Trim says that the journal's entries before index end are published, so
	// that batches which hold no others may go. A journal that stops short of
	// end goes on from there.
	Trim(end int64) error

	// Seal returns the journal's end, and promises that a Trim to that index or
	// beyond leaves no trace of the batches before it.
	Seal() (end int64, err error)
}
