//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// TestCompiledFilter holds each variant's program against a plain reading of its rules.
func TestCompiledFilter(t *testing.T) {
	for variant := range 16 {
		f := filter{variant&1 != 0, variant&2 != 0, variant&4 != 0, variant&8 != 0}
		list := f.rules()
		vm, err := bpf.NewVM(compile(slices.Clone(list)))
		require.NoError(t, err)
		run := func(arch, number uint32, args [6]uint32) uint32 {
			data := make([]byte, 64) // this machine reads words in network order
			binary.BigEndian.PutUint32(data, number)
			binary.BigEndian.PutUint32(data[4:], arch)
			for i, arg := range args {
				binary.BigEndian.PutUint32(data[16+8*i:], arg)
			}
			action, err := vm.Run(data)
			require.NoError(t, err)
			return uint32(action)
		}
		check := func(number uint32, args [6]uint32) {
			want := uint32(allow)
			if i := slices.IndexFunc(list, func(r rule) bool {
				return r.call == number && !slices.ContainsFunc(r.when, func(c test) bool { return args[c.arg]&c.mask == c.value == c.not })
			}); i >= 0 {
				want = list[i].action
			}
			require.Equal(t, want, run(auditArch, number, args), "%+v: call %d%v", f, number, args)
		}
		for number := range uint32(newestCall + 1) {
			check(number, [6]uint32{})
		}
		for _, r := range list {
			var args [6]uint32
			for _, c := range r.when {
				if args[c.arg] = c.value; c.not {
					args[c.arg] = c.mask
				}
				check(r.call, args)
			}
		}
		assert.Equal(t, absent, run(auditArch, newestCall+1, [6]uint32{}))
		assert.Equal(t, absent, run(unix.AUDIT_ARCH_I386, unix.SYS_READ, [6]uint32{}))
	}
}

func TestMeter(t *testing.T) {
	total := func(sums ...time.Duration) time.Duration {
		var m meter
		for _, sum := range sums {
			m.add(sum)
		}
		return m.total
	}
	assert.EqualValues(t, 12, total(5, 10, 1, 12), "a missed process counts once")
	assert.EqualValues(t, 17, total(5, 10, 0, 0, 7), "a lost child still counts")
}

func TestBlocksAreBounded(t *testing.T) {
	var got []Block
	b := blocks{sink: func(b Block) { got = append(got, b) }}
	for i := range 1000 {
		b.report(Block{Read, fmt.Sprint("/", i/2)})
	}
	b.report(Block{Write, "/w"})
	assert.Equal(t, []Block{{Read, "/99"}, {Limit, "blocks"}, {Write, "/w"}}, got[maxBlocks-1:])
}

func TestTraceLines(t *testing.T) {
	f := newFixture(t, Config{})
	f.put("other/a, b", "")
	for line, want := range map[string][]Block{
		"[   6:   6] cat E openat(AT_FDCWD " + f.dir + ", 0x7ffa other/a, b, O_RDONLY|O_CLOEXEC, 0o0)":   {{Read, f.path("other/a, b")}},
		"[   6:   6] a b E openat(0x3 " + f.dir + ", 0x7ffa new, O_WRONLY|O_CREAT, 0o666)":               {{Write, f.path("new")}},
		"[   2:   2] mkdir E mkdir(0x7fff " + f.path("new") + ", 0o777)":                                 {{Write, f.path("new")}},
		"[   2:   2] rm E unlinkat(AT_FDCWD " + f.dir + ", 0x7fff in/a.txt, 0x0)":                        {{Write, f.path("in/a.txt")}},
		"[   5:   5] py E connect(0x4 socket:[4], 0x7f {Family: AF_INET6, Addr: ::1, Port: 5326}, 0x1c)": {{Connect, "[::1]:5326"}},
		`[   5:   5] py E connect(0x4 socket:[2], 0x7f {Family: AF_UNIX, Addr: "\x00x"}, 0x4)`:           {{Connect, "@x"}},
		"[   6:   6] cat E openat(AT_FDCWD " + f.dir + ", 0x7ffa in/a.txt, O_RDONLY, 0o0)":               nil,
		"Stopping watchdog": nil,
	} {
		assert.Equal(t, want, traced(t, f.Config, line), line)
	}
}

// FuzzTraceLine holds that no name of a file keeps its creation from being seen.
func FuzzTraceLine(f *testing.F) {
	f.Add("a, O_RDONLY, 0o0")
	f.Add(", 0x")
	dir, err := filepath.EvalSymlinks(f.TempDir())
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, name string) {
		traced(t, Config{}, name)
		if name = "x" + name; !strings.ContainsAny(name, "/\x00") && len(name) < 256 {
			line := "[   6:   6] sh E openat(AT_FDCWD " + dir + ", 0x7ffa " + name + ", O_WRONLY|O_CREAT, 0o666)"
			require.Equal(t, []Block{{Write, dir + "/" + name}}, traced(t, Config{}, line))
		}
	})
}

func traced(t *testing.T, cfg Config, line string) (got []Block) {
	p, err := newPlan(&cfg)
	require.NoError(t, err)
	o := &observer{blocks: &blocks{sink: func(b Block) { got = append(got, b) }}, plan: p, exits: &exits{}, private: privateDir}
	(&trace{observer: o}).note(line)
	return got
}

func FuzzParseAddress(f *testing.F) {
	f.Add([]byte{unix.AF_INET, 0, 0, 80, 127, 0, 0, 1})
	f.Add([]byte{unix.AF_UNIX, 0, 0, 'x'})
	f.Fuzz(func(t *testing.T, b []byte) {
		address, socket := parseAddress(b)
		assert.True(t, address == netip.AddrPort{} || socket == "")
	})
}
