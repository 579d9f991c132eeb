//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// usage is what the processes below a keeper take together.
type usage struct {
	maxTasks int // counting stops above this
	pids     []int
	tasks    int
	pages    int64 // resident; shared ones count for each process
	cpu      time.Duration
}

// A meter adds up CPU time from sums over the living. Such a sum falls for
// good when a child goes without being waited for, and for one reading when
// the walk misses a process.
type meter struct{ total, level, last time.Duration }

func (m *meter) add(sum time.Duration) {
	level := max(sum, m.last)
	m.total, m.level, m.last = m.total+max(level-m.level, 0), level, sum
}

// monitor kills the run when it passes a limit, which the kernel applies only
// to single processes. It returns when the run ends.
func (p *Process) monitor(keeper int, limits Limits) {
	const interval = 20 * time.Millisecond
	timer := time.NewTimer(interval)
	defer timer.Stop()
	var cpu meter
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-timer.C:
		}
		began := time.Now()
		u := usage{maxTasks: limits.Processes}
		u.add(keeper, true)
		cpu.add(u.cpu)
		switch {
		case u.tasks > limits.Processes:
			p.kill(&LimitError{"processes", strconv.Itoa(p.cfg.Limits.Processes)})
		case cpu.total > limits.CPU:
			p.kill(&LimitError{"CPU", p.cfg.Limits.CPU.String()})
		case u.pages*int64(unix.Getpagesize()) > limits.Memory && u.memory() > limits.Memory:
			p.kill(byteLimit("memory", p.cfg.Limits.Memory))
		}
		// Watching takes at most a fiftieth of a core, or one look a second.
		timer.Reset(min(max(interval, 50*time.Since(began)), time.Second))
	}
}

// add counts a process and all below it. Of the keeper, only its dead children count.
func (u *usage) add(pid int, keeper bool) {
	// Fields of /proc/PID/stat, counted from the one after the name.
	const ownTime, childTime, threads, resident = 11, 13, 17, 21
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= resident {
		return
	}
	field := func(i int) int64 { n, _ := strconv.ParseInt(fields[i], 10, 64); return n }
	u.cpu += time.Duration(field(childTime)+field(childTime+1)) * tick
	if !keeper {
		u.cpu += time.Duration(field(ownTime)+field(ownTime+1)) * tick
		u.pids, u.tasks, u.pages = append(u.pids, pid), u.tasks+int(field(threads)), u.pages+field(resident)
	}
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, task := range tasks {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, task.Name()))
		for child := range strings.FieldsSeq(string(children)) {
			if pid, err := strconv.Atoi(child); err == nil && u.tasks <= u.maxTasks {
				u.add(pid, false)
			}
		}
	}
}

// memory is the exact figure, which is slow to get: each page that no file
// backs, counted once.
func (u *usage) memory() (total int64) {
	for _, pid := range u.pids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if err != nil { // a process can keep that file to itself, but not this one
			text, _ = os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		}
		for line := range strings.Lines(string(text)) {
			switch f := strings.Fields(line); f[0] {
			case "Pss_Anon:", "Pss_Shmem:", "SwapPss:", "RssAnon:", "RssShmem:":
				kB, _ := strconv.ParseInt(f[1], 10, 64)
				total += kB << 10
			}
		}
	}
	return total
}
