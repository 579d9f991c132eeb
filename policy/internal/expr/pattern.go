package expr

import (
	"regexp"
	"regexp/syntax"
	"sync"
)

// A matcher reports whether a regular expression matches within a string.
type matcher struct {
	match   func(string) bool
	perStep int // bytes
}

// eagerPatterns is how many patterns are built while compiling. The rest are
// built when first met, so that a huge policy loads quickly and stays small.
const eagerPatterns = 256

// pattern returns the operation matches(source), or nil if source is malformed.
func (c *compiler) pattern(source string) operation {
	get := c.patterns[source]
	if get == nil {
		if _, err := syntax.Parse(source, syntax.Perl); err != nil {
			return nil
		}
		get = sync.OnceValue(func() matcher {
			if d := newDFA(must(programOf(source))); d != nil {
				return matcher{d.match, bytesBuilt}
			}
			return matcher{regexp.MustCompile(source).MatchString, 1}
		})
		if c.patterns[source] = get; len(c.patterns) <= eagerPatterns {
			get()
		}
	}
	return func(f *frame, x, _ value) value {
		if x.k != kString {
			return value{}
		}
		m := get()
		if !f.spend(x.len() / m.perStep) {
			return fail(tooCostly)
		}
		return ofBool(m.match(x.str()))
	}
}

func programOf(source string) (*syntax.Prog, error) {
	re, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(re.Simplify())
}

// patternSteps prices a pattern that comes with the call, and so may be built
// to be slow: each of its instructions may be busy with each byte of the text.
func patternSteps(source string, text float64) float64 {
	const maxSource, compiling = 1 << 14, 100
	if len(source) > maxSource {
		return 2 * maxSteps
	}
	prog, err := programOf(source)
	if err != nil {
		return float64(len(source)) * compiling
	}
	size := float64(len(prog.Inst))
	return (size+float64(len(source)))*compiling + text*size/bytesSearched
}
