//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A trace reads runsc's log, for the calls that a run made and for runsc's own errors.
type trace struct {
	*observer
	fault string
	done  chan struct{}
}

func tracedCalls() string {
	names := []string{"connect", "listen"}
	for _, c := range fileCalls {
		if c.name != "execve" { // its lines repeat every argument
			names = append(names, c.name)
		}
	}
	return strings.Join(names, ",")
}

func (t *trace) read(log *os.File) {
	defer close(t.done)
	lines := bufio.NewReaderSize(log, 16<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
		// runsc's processes share the pipe, so a line may hold several entries.
		for entries := json.NewDecoder(bytes.NewReader(line)); ; {
			var entry struct{ Msg, Level string }
			if entries.Decode(&entry) != nil {
				break
			}
			if entry.Level == "error" {
				t.fault = cmp.Or(t.fault, entry.Msg)
			}
			t.note(entry.Msg)
		}
	}
}

var (
	// As in: [   6:   6] cat E openat(AT_FDCWD /work, 0x7ffa8817 a.txt, O_RDONLY, 0o0)
	traceCall = regexp.MustCompile(`(?s)^[^\[]*\[[ \d():]+\] .{0,16}? E (\w+)\((.*)\)$`)
	traceOpen = regexp.MustCompile(`(?s)^(?:(?:AT_FDCWD|0x\w+) (.*?), )?0x\w+ (.*), (O_[\w|]+), 0o\d+$`)
	tracePath = regexp.MustCompile(`(?s)^(?:(?:AT_FDCWD|0x\w+) (.*?), )?0x\w+ (.*?)(?:, (O_[\w|]+), 0o\d+|, 0o\d+|, 0x.*|, AT_\w+|, 0)?$`)
	traceInet = regexp.MustCompile(`\{Family: AF_INET6?, Addr: (\S+), Port: (\d+)\}`)
	traceUnix = regexp.MustCompile(`\{Family: AF_UNIX, Addr: (".*")\}`)
)

func (t *trace) note(message string) {
	call := traceCall.FindStringSubmatch(message)
	if call == nil {
		return
	}
	switch name, args := call[1], call[2]; name {
	case "listen":
		t.listened = true
	case "connect":
		if m := traceInet.FindStringSubmatch(args); m != nil {
			if a, err := netip.ParseAddrPort(net.JoinHostPort(m[1], m[2])); err == nil {
				t.address(a)
			}
		} else if m := traceUnix.FindStringSubmatch(args); m != nil {
			socket, _ := strconv.Unquote(m[1])
			t.socket(strings.Replace(socket, "\x00", "@", 1))
		}
	default:
		m := traceOpen.FindStringSubmatch(args) // whose name may hold what ends another call's
		if m == nil || !strings.HasPrefix(name, "open") {
			m = tracePath.FindStringSubmatch(args)
		}
		if m == nil || strings.Contains(m[3], "O_PATH") {
			return
		}
		dir, path, flags := m[1], m[2], m[3]
		if dir != "" && !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		t.file(name, path, !strings.HasPrefix(flags, "O_RDONLY") || strings.Contains(flags, "O_CREAT"))
	}
}
