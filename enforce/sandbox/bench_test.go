//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// bubblewrap confines a command as a kernel run does, but for Landlock and the
// resource limits, which it cannot set. It is shown the given system files.
func bubblewrap(b *testing.B, dir string, system []grant) func() error {
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-uts", "--die-with-parent", "--new-session", "--clearenv", "--cap-drop", "ALL",
		"--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", privateDir, "--bind", dir, dir, "--chdir", dir,
	}
	for _, path := range devices {
		args = append(args, "--dev-bind", path, path)
	}
	for _, g := range system {
		if g.link != "" {
			args = append(args, "--symlink", g.link, g.path)
		} else {
			args = append(args, "--ro-bind", g.path, g.path)
		}
	}
	bwrap := need(b, "bwrap")
	return func() error { return exec.Command(bwrap, append(args, "/bin/true")...).Run() }
}

// BenchmarkStart runs /bin/true to its end, each way in turn, so that all meet the same noise.
func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	ours := func(cfg Config) func() error {
		cfg.Write, cfg.Blocked = []string{dir + "/**"}, func(Block) {}
		return func() error { return Run(b.Context(), cfg, Command{Path: "/bin/true", Dir: dir}) }
	}
	ways := map[string]func() error{
		"plain":      func() error { return exec.Command("/bin/true").Run() },
		"kernel":     ours(modes["kernel"]),
		"landlock":   ours(modes["landlock"]),
		"bubblewrap": bubblewrap(b, dir, system()),
		// As it is often used: all of /usr, and nothing of /etc.
		"bubblewrap-usr": bubblewrap(b, dir, []grant{{path: "/usr"}, {path: "/bin", link: "usr/bin"}, {path: "/lib", link: "usr/lib"}, {path: "/lib64", link: "usr/lib64"}}),
	}
	spent := map[string]time.Duration{}
	for b.Loop() {
		for name, run := range ways {
			began := time.Now()
			require.NoError(b, run())
			spent[name] += time.Since(began)
		}
	}
	for name, d := range spent {
		b.ReportMetric(float64(d.Microseconds())/float64(b.N), fmt.Sprint(name, "-µs"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent["kernel"])/float64(spent["bubblewrap"]), "kernel/bubblewrap")
}
