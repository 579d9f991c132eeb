package canon

import (
	"os"
	"path/filepath"
	"runtime"
)

// spelling returns path with its last name as its folder has it. The usual file
// systems of macOS and Windows open "SECRET" for "secret", so a list or a rule
// would otherwise be passed by another letter case.
func (r *Resolver) spelling(path string) string {
	if runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		return path
	}
	return r.listedAs(path)
}

func (r *Resolver) listedAs(path string) string {
	info, err := r.files.lstat(path)
	if err != nil {
		return path
	}
	dir, name := filepath.Split(path)
	entries, _ := r.files.readDir(dir) // a folder that cannot be listed keeps the given name
	for _, entry := range entries {
		if entry.Name() == name {
			return path
		}
	}
	for _, entry := range entries {
		if other, err := entry.Info(); err == nil && os.SameFile(info, other) {
			return dir + entry.Name()
		}
	}
	return path
}
