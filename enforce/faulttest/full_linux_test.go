package faulttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	page        = 4096
	diskSetting = "STILEGATE_TEST_DISK"
)

// A disk can be left with room for a few pages, and be cleared again.
type disk struct {
	dir   string
	fill  func(pages int)
	clear func()
}

// smallDisk is a tmpfs that only this process sees.
func smallDisk(t *testing.T) disk {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=24m"); err != nil {
		t.Log("limiting the size of files, since no tmpfs can be mounted:", err)
		return limitedFiles(t)
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	ballast := filepath.Join(dir, "ballast")
	return disk{dir, func(pages int) {
		var fs syscall.Statfs_t
		require.NoError(t, syscall.Statfs(dir, &fs))
		f, err := os.Create(ballast)
		require.NoError(t, err)
		defer f.Close()
		// The gate may take some of the room meanwhile.
		for size := int64(fs.Bavail)*int64(fs.Bsize) - int64(pages)*page; size > 0; size -= page { //nolint:unconvert // the types vary by architecture
			if err := syscall.Fallocate(int(f.Fd()), 0, 0, size); !errors.Is(err, syscall.ENOSPC) {
				break
			}
		}
	}, func() { require.NoError(t, os.RemoveAll(ballast)) }}
}

func limitedFiles(t *testing.T) disk {
	var was syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was))
	return disk{t.TempDir(), func(pages int) {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(pages) * page / 2, Max: was.Max}))
	}, func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was)) }}
}

// Mounts and limits are a whole process's, so the test runs itself as another.
func TestAFullDisk(t *testing.T) {
	switch os.Getenv(diskSetting) {
	case "tmpfs":
		fills(t, smallDisk(t))
		return
	case "limit":
		fills(t, limitedFiles(t))
		return
	}
	child := func(kind string) *exec.Cmd {
		cmd := exec.Command(os.Args[0], "-test.run=^TestAFullDisk$", fmt.Sprint("-seed=", *seed), fmt.Sprint("-faults=", *tries), "-test.v")
		cmd.Env = append(os.Environ(), diskSetting+"="+kind)
		return cmd
	}
	cmd := child("tmpfs")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Log("limiting the size of files, since there are no user namespaces:", err)
		out, err = child("limit").CombinedOutput()
	}
	t.Logf("%s", out)
	require.NoError(t, err)
}

// fills has the disk run out while a state is made, opened again and used.
func fills(t *testing.T, disk disk) {
	random, felt := rand.New(rand.NewPCG(*seed, 0)), 0
	for round := range 9 * max(2, *tries) {
		used, step, pages := round%3 == 1, 0, round/3
		if round%3 == 2 {
			step, pages = random.IntN(30), random.IntN(8)
		} else if round >= 9 && *tries <= 2 {
			pages = random.IntN(60)
		}
		t.Run(fmt.Sprintf("used=%t step=%d pages=%d", used, step, pages), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // which spares the waits for the disk to mend
				d := deskIn(t, filepath.Join(disk.dir, "state"))
				defer os.RemoveAll(d.config.Dir)
				if used {
					require.NoError(t, d.work(nil))
				}
				seen := d.work(func() {
					if step--; step == -1 {
						disk.fill(pages)
					}
				})
				disk.clear()
				if seen != nil {
					felt++
					assert.Regexp(t, `no space left|disk is full|disk I/O error|file too large`, seen.Error(), "the cause is named")
				}
				d.recovers()
				ignore, err := os.ReadFile(filepath.Join(d.config.Dir, ".gitignore"))
				require.NoError(t, err)
				assert.Equal(t, "*\n", string(ignore), "the secret is kept out of git")
			})
		})
	}
	assert.Greater(t, felt, 9)
}
