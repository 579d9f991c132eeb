package expr

import (
	"regexp"
	"regexp/syntax"
	"sync"
)

// A matcher reports whether a regular expression matches within a string.
type matcher struct {
	source  string
	built   sync.Once
	dfa     *dfa
	general *regexp.Regexp // if there is no dfa
}

func (m *matcher) build() {
	if m.dfa = newDFA(must(programOf(m.source))); m.dfa == nil {
		m.general = regexp.MustCompile(m.source)
	}
}

// eagerPatterns is how many patterns are built while compiling. The rest are
// built when first met, so that a huge policy loads quickly and stays small.
const eagerPatterns = 256

// pattern returns the operation matches(source), or nil if source is malformed.
func (c *compiler) pattern(source string) operation {
	m := c.patterns[source]
	if m == nil {
		if _, err := syntax.Parse(source, syntax.Perl); err != nil {
			return nil
		}
		m = &matcher{source: source}
		if c.patterns[source] = m; len(c.patterns) <= eagerPatterns {
			m.built.Do(m.build)
		}
	}
	return func(f *frame, x, _ value) value {
		if x.k != kString {
			return value{}
		}
		switch m.built.Do(m.build); {
		case m.dfa != nil && f.spend(x.len()/bytesBuilt):
			return ofBool(m.dfa.match(x.str()))
		case m.dfa == nil && f.spend(x.len()):
			return ofBool(m.general.MatchString(x.str()))
		}
		return fail(tooCostly)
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
