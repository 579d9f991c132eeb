package sandbox

import (
	"os"
	"os/exec"
)

var systemPath = []string{os.Getenv("SystemRoot") + `\System32`, os.Getenv("SystemRoot")}

func baseEnvironment(home, tmp string) []string {
	return []string{"PATH=" + SafePath("", nil), "HOME=" + home, "USERPROFILE=" + home, "TMP=" + tmp, "TEMP=" + tmp}
}

// killAsGroup leaves cmd as it is: Windows has no signal for a group.
func killAsGroup(*exec.Cmd) {}
