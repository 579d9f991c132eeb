package mcp

import (
	"errors"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// startFamily starts cmd in a job, which ends at kill or with this process.
func startFamily(cmd *exec.Cmd) (kill func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	kill = func() { _ = windows.CloseHandle(job) }
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	var joined error
	if err := cmd.Process.WithHandle(func(h uintptr) { joined = windows.AssignProcessToJobObject(job, windows.Handle(h)) }); err != nil || joined != nil {
		kill()
		return nil, errors.Join(err, joined, cmd.Process.Kill(), cmd.Wait())
	}
	return kill, nil
}
