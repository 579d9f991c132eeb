//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/enforce/sandbox/internal/script"
)

// A keeper is a run's first process, and in a PID namespace its init. It sets
// the sandbox up, starts the command, reaps orphans, and ends everything when
// the command ends or its control socket speaks or closes. So a run does not
// outlive a caller that was killed.
//
// It is a script that shares the caller's memory. The command is in a Landlock
// domain that the keeper is not in, or on another kernel, and cannot reach it.
//
// Over the socket it sends a byte for each descriptor that it hands over, a
// byte once the command has started, and the command's wait status. It exits
// with the status byte that it is sent.
type keeper struct {
	script  *script.Script
	control *os.File
	process *os.Process
}

// A recipe is what differs between the kinds of sandbox.
type recipe struct {
	namespaces bool
	files      []int       // become descriptors 0, 1, 2 and fdExtra
	prepare    func(steps) // run by the keeper
	command    func(steps) // run by its child, up to exec
	leftover   string      // a folder to remove if the caller has died
}

var errNoNamespaces = errors.New("this user may not make namespaces")

func startKeeper(r recipe) (*keeper, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(pair[0], true)
	s := steps{new(script.Script)}
	k := &keeper{script: s.Script, control: os.NewFile(uintptr(pair[0]), "keeper")}
	clone := s.keep(r, slices.Insert(slices.Clone(r.files), fdControl, pair[1]))
	err = s.Run()
	unix.Close(pair[1])
	pid, cloneErr := clone.Result()
	if cloneErr != nil && r.namespaces {
		cloneErr = fmt.Errorf("%w (%w)", errNoNamespaces, cloneErr)
	}
	if err = errors.Join(err, cloneErr); err != nil {
		k.control.Close()
		return nil, err
	}
	k.process, _ = os.FindProcess(pid) // it never fails on Unix
	return k, nil
}

// started waits until the command is running, or the keeper has given up.
// hand is given each descriptor as it comes.
func (k *keeper) started(hand func(fd int) error) error {
	err := k.receive(hand)
	if subject, failure := k.script.Failure(); subject == aboutNamespaces {
		err = fmt.Errorf("%w (%w)", errNoNamespaces, failure)
	} else if failure != nil {
		err = fmt.Errorf("%s: %w", subject, failure)
	}
	if err != nil {
		k.control.Close()
		_, _ = k.process.Wait()
		runtime.KeepAlive(k.script)
	}
	return err
}

func (k *keeper) receive(hand func(fd int) error) error {
	raw, err := k.control.SyscallConn()
	for err == nil {
		var n, size int
		rights := make([]byte, unix.CmsgSpace(4))
		var flags int
		_ = raw.Read(func(fd uintptr) bool {
			n, size, flags, _, err = unix.Recvmsg(int(fd), make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
			return !errors.Is(err, unix.EAGAIN)
		})
		switch {
		case err != nil:
		case n == 0:
			return io.ErrUnexpectedEOF
		case flags&unix.MSG_CTRUNC != 0:
			return unix.EMFILE
		case size == 0:
			return nil
		default:
			err = hand(int(binary.NativeEndian.Uint32(rights[unix.CmsgLen(0):])))
		}
	}
	return err
}

const signalled = 128 // a shell's status for a signal is this plus its number

func (k *keeper) kill() { _, _ = k.control.Write([]byte{signalled + byte(unix.SIGKILL)}) }

// wait returns when no process of the run is left.
func (k *keeper) wait() (*os.ProcessState, error) {
	defer k.control.Close()
	var raw [4]byte
	if n, _ := k.control.Read(raw[:]); n == len(raw) {
		status := syscall.WaitStatus(binary.NativeEndian.Uint32(raw[:]))
		code := status.ExitStatus()
		if status.Signaled() {
			code = signalled + int(status.Signal())
		}
		_, _ = k.control.Write([]byte{byte(code)})
	}
	state, err := k.process.Wait()
	runtime.KeepAlive(k.script)
	return state, err
}
