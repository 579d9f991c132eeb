package canon

import "maps"

// Rename returns a tool's arguments under the names that its built-in has for them.
func Rename(args map[string]any, from map[string]string) map[string]any {
	if len(from) == 0 {
		return args
	}
	out := maps.Clone(args)
	for name, own := range from {
		delete(out, name)
		delete(out, own)
	}
	for name, own := range from {
		if value, given := args[own]; given {
			out[name] = value
		}
	}
	return out
}
