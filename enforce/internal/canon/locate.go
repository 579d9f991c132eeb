package canon

// Program returns the file, free of links, that a command's first word names
// in the folder dir and with the variables env, or "" if there is none.
func (r *Resolver) Program(name, dir string, env map[string]any) string {
	search, given := env["PATH"].(string)
	if !given {
		search = r.search
	}
	if !hasFolder(name) {
		name = r.lookIn(search, dir, name)
	}
	if name == "" {
		return ""
	}
	file, _ := r.Path(joinPath(dir, name)) // "" on an error
	return file
}
