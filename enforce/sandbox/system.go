//go:build linux && (amd64 || arm64)

package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// systemPatterns match the system's programs and libraries, and those of its
// settings that they need and that hold no names or secrets. /usr is not taken
// whole: applications live in /usr/src, and settings in /usr/local/etc.
var systemPatterns = []string{
	"/{bin,sbin,lib,lib32,lib64}",
	"/usr/{bin,sbin,lib,lib32,lib64,libexec,share,include}",
	"/usr/local/{bin,sbin,lib,lib64,libexec,share,include,go}",
	"/etc/{ld.so.cache,ld-musl-*.path,alternatives,localtime,os-release,nsswitch.conf,protocols,services,mime.types,magic,fonts,perl,terminfo}",
	"/etc/{python3*,java-*,crypto-policies,ca-certificates,ssl/{certs,cert.pem,openssl.cnf},pki/{ca-trust,tls/{certs,cert.pem,openssl.cnf}}}",
	"/nix/store",
	"/sys/{devices/system/cpu,kernel/mm/transparent_hugepage}",
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// system is found once for the life of the process.
var system = sync.OnceValue(func() (found []grant) {
	for _, pattern := range systemPatterns {
		paths, _ := doublestar.FilepathGlob(pattern)
		for _, path := range paths {
			info, err := os.Lstat(path)
			parent, _ := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil || parent != filepath.Dir(path) {
				continue
			}
			g := grant{path: path, dir: info.IsDir(), system: true}
			if info.Mode()&fs.ModeSymlink != 0 {
				g.link, _ = os.Readlink(path)
			}
			found = append(found, g)
		}
	}
	return slices.Clip(found)
})
