package sandbox

import (
	"os"
	"os/exec"
)

func baseEnvironment(home, tmp string) []string {
	root := os.Getenv("SystemRoot")
	return []string{"PATH=" + root + `\System32;` + root, "HOME=" + home, "USERPROFILE=" + home, "TMP=" + tmp, "TEMP=" + tmp}
}

// killAsGroup leaves cmd as it is: Windows has no signal for a group.
func killAsGroup(*exec.Cmd) {}
