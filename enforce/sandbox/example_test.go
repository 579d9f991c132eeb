//go:build linux && (amd64 || arm64)

package sandbox_test

import (
	"context"
	"fmt"
	"os"

	"github.com/stilegate/stilegate/enforce/sandbox"
)

func Example() {
	cfg := sandbox.Config{Blocked: func(b sandbox.Block) { fmt.Println("blocked:", b.Op, b.Target) }}
	err := sandbox.Run(context.Background(), cfg, sandbox.Command{
		Path:   "/bin/cat",
		Args:   []string{"cat", "/etc/passwd"},
		Stdout: os.Stdout,
	})
	fmt.Println(err)
	// Output:
	// blocked: read /etc/passwd
	// exit status 1
}
