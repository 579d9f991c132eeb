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
	"/etc/{ld.so.cache,ld-musl-*.path,alternatives,localtime,os-release,locale.alias,host.conf,gai.conf,protocols,services,mime.types,magic,fonts,perl,terminfo}",
	"/etc/{python3*,java-*,crypto-policies,ca-certificates,ssl/{certs,cert.pem,openssl.cnf},pki/{ca-trust,tls/{certs,cert.pem,openssl.cnf}}}",
	"/nix/store",
	"/sys/{devices/system/cpu,kernel/mm/transparent_hugepage}",
}

// ownSettings stand in for the host's. With them the C library asks for no name
// server, and for no list of users unless the run may read it: each time would be
// reported as a block.
var ownSettings = map[string]string{
	"/etc/hosts":         "127.0.0.1 localhost " + hostname + "\n::1 localhost\n",
	"/etc/nsswitch.conf": "passwd: none\ngroup: none\nhosts: files\n",
	"/etc/resolv.conf":   "",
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

func isSystem(path string) bool {
	return slices.ContainsFunc(system(), func(g grant) bool { return within(path, g.path) })
}
