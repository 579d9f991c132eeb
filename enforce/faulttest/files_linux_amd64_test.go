package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/audit"
)

// changes are the system calls that write to a file or a folder, or sync one.
var changes = map[uint64]string{
	unix.SYS_WRITE: "write", unix.SYS_PWRITE64: "pwrite", unix.SYS_FTRUNCATE: "ftruncate", unix.SYS_FALLOCATE: "fallocate",
	unix.SYS_FSYNC: "fsync", unix.SYS_FDATASYNC: "fdatasync", unix.SYS_SYNCFS: "syncfs",
	unix.SYS_MKDIRAT: "mkdirat", unix.SYS_RENAMEAT: "renameat", unix.SYS_LINKAT: "linkat", unix.SYS_UNLINKAT: "unlinkat",
}

// A tracer fails a child's Nth change to the state folder, as the kernel would.
type tracer struct {
	breaker
	dir    string
	synced []int64 // at each sighting, how many entries of the log were durable
}

// TestFileOperationsFail leaves the gate its own log and store, and breaks what is below them.
func TestFileOperationsFail(t *testing.T) {
	if os.Getenv(folderSetting) != "" {
		synctest.Test(t, func(t *testing.T) {
			if err := childsDesk(t).work(settles()); err != nil {
				assert.Regexp(t, `input/output error|disk I/O error`, err.Error(), "the cause is named")
			}
		})
		return
	}
	for name, f := range faults {
		if f.lasts {
			continue // a kill does that
		}
		all := &tracer{breaker: breaker{fault: f}}
		all.breaks(t)
		sample(t, name, all.count, func(t *testing.T, n int) { (&tracer{breaker: breaker{fault: f, nth: n}}).breaks(t) })
	}
}

func (tr *tracer) breaks(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	tr.dir = filepath.Join(base, "state")
	file, err := os.Create(filepath.Join(base, "sightings"))
	require.NoError(t, err)
	defer file.Close()
	status := tr.run(t, child(t, tr.dir, *seed, file))
	t.Log("failed:", tr.hit)
	require.Zero(t, status)

	d := deskIn(t, tr.dir)
	_, err = file.Seek(0, 0)
	require.NoError(t, err)
	sightings := json.NewDecoder(file)
	for _, durable := range tr.synced {
		var s sighting
		require.NoError(t, sightings.Decode(&s))
		if d.see(s); s.Act != nil {
			d.acts[len(d.acts)-1].Durable = durable
		}
	}
	synctest.Test(t, func(t *testing.T) { // on the child's clock, a little later
		time.Sleep(time.Minute)
		d.t = t
		d.recovers()
	})
}

// run stops each of cmd's threads before and after each system call, until cmd ends.
func (tr *tracer) run(t *testing.T, cmd *exec.Cmd) (status unix.WaitStatus) {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := cmd.Start(); errors.Is(err, os.ErrPermission) && os.Getenv("CI") != "true" {
		t.Skip("needs ptrace: ", err)
	} else {
		require.NoError(t, err)
	}
	defer func() { _ = cmd.Wait() }() // only frees cmd, whose status is taken below
	defer func() { _ = cmd.Process.Kill() }()
	pid, after := cmd.Process.Pid, map[int]func(*unix.PtraceRegs){}
	for {
		thread, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		require.NoError(t, err)
		if !status.Stopped() && thread == pid {
			return status
		}
		// Errors below mean that the thread has ended.
		signal := status.StopSignal()
		var regs unix.PtraceRegs
		switch {
		case signal == unix.SIGTRAP|0x80 && unix.PtraceGetRegs(thread, &regs) == nil:
			if finish := after[thread]; finish != nil {
				finish(&regs)
				delete(after, thread)
			} else if int64(regs.Rax) == -int64(unix.ENOSYS) { // it is about to begin
				after[thread] = tr.before(thread, &regs)
			}
			_, signal = unix.PtraceSetRegs(thread, &regs), 0
		case signal == unix.SIGTRAP, signal == unix.SIGSTOP: // the program or a thread starts
			_, signal = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL), 0
		}
		_ = unix.PtraceSyscall(thread, int(signal))
	}
}

// before may cancel a system call, and returns what is to be done after it, if anything.
func (tr *tracer) before(thread int, regs *unix.PtraceRegs) (after func(*unix.PtraceRegs)) {
	name := changes[regs.Orig_rax]
	if name == "" {
		return nil
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, int32(regs.Rdi)))
	if strings.HasSuffix(name, "at") { // these take a name, which may be relative to that folder
		text := make([]byte, 512)
		_, _ = unix.PtracePeekData(thread, uintptr(regs.Rsi), text)
		path = filepath.Join(path, unix.ByteSliceToString(text))
	}
	if filepath.Base(path) == "sightings" {
		tr.synced = append(tr.synced, tr.durable.Load())
		return nil
	}
	path, inside := strings.CutPrefix(path, tr.dir)
	ran := false
	counts := inside && tr.store == strings.HasPrefix(path, "/state.db")
	if tr.pass(counts, name+" "+path, func() error { ran = true; return nil }) != nil {
		if !ran {
			regs.Orig_rax = math.MaxUint64
		}
		return func(regs *unix.PtraceRegs) { regs.Rax = ^uint64(unix.EIO) + 1 }
	}
	if strings.Contains(name, "sync") && strings.HasPrefix(path, "/journal/") {
		if written, err := audit.Verify(context.Background(), audit.Dir(tr.dir), audit.VerifyOptions{}); err == nil {
			return func(*unix.PtraceRegs) { tr.durable.Store(written.Size + written.Pending) }
		}
	}
	return nil
}
