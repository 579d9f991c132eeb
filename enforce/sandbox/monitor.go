//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	guest    int64 // bytes that gVisor holds for the command, mapped or not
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
	var guest guestMemory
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
		if p.cfg.Kind == GVisor {
			u.guest = guest.size(u.pids)
		}
		switch {
		case u.tasks > limits.Processes:
			p.kill(&LimitError{"processes", strconv.Itoa(p.cfg.Limits.Processes)})
		case cpu.total > limits.CPU:
			p.kill(&LimitError{"CPU", p.cfg.Limits.CPU.String()})
		case u.pages*int64(unix.Getpagesize())+u.guest > limits.Memory && u.memory() > limits.Memory:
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
func (u *usage) memory() int64 {
	var private, shared int64
	for _, pid := range u.pids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if err != nil { // a process can keep that file to itself, but not this one
			text, _ = os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		}
		for line := range strings.Lines(string(text)) {
			name, value, _ := strings.Cut(line, ":")
			kB, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
			switch name {
			case "Pss_Anon", "SwapPss", "RssAnon":
				private += kB << 10
			case "Pss_Shmem", "RssShmem":
				shared += kB << 10
			}
		}
	}
	return private + max(shared, u.guest)
}

// guestMemory is a link in /proc to the file in which gVisor keeps a command's
// memory. A fork unmaps those pages, so no process's own figures show them.
type guestMemory struct{ link string }

func (g *guestMemory) size(pids []int) int64 {
	for i := 0; i < len(pids) && !isGuestMemory(g.link); i++ {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pids[i]))
		if at := slices.IndexFunc(links, isGuestMemory); at >= 0 {
			g.link = links[at]
		}
	}
	var file unix.Stat_t
	_ = unix.Stat(g.link, &file) // before runsc has made it, or after, it holds nothing
	return file.Blocks * 512
}

func isGuestMemory(link string) bool {
	target, _ := os.Readlink(link)
	return strings.HasPrefix(target, "/memfd:runsc-memory")
}
