package verdict

// Within reports whether all that m matches is matched by outer too. If not,
// excess holds the patterns that reach further. Where containment cannot be
// shown, as for some mixes of ?, [a-z] and *, the answer is no.
func (m *Matcher) Within(outer *Matcher) (excess Scope, ok bool) {
	excess = Scope{
		Tools: m.tools.Beyond(&outer.tools), Hosts: m.hosts.Beyond(&outer.hosts),
		Read: m.read.Beyond(&outer.read, &outer.write), Write: m.write.Beyond(&outer.write),
		Commands: m.commands.Beyond(&outer.commands), Env: m.env.Beyond(&outer.env),
		Delegates: m.delegates.Beyond(&outer.delegates),
	}
	return excess, excess.IsZero()
}

// Meet returns what both m and other match. It is never wider than either. It
// is narrower only where two different character classes overlap, or two
// patterns overlap in more than 32 ways.
func (m *Matcher) Meet(other *Matcher) *Matcher {
	both := &Matcher{
		tools: m.tools.Meet(&other.tools), delegates: m.delegates.Meet(&other.delegates),
		hosts: m.hosts.Meet(&other.hosts), exact: m.exact.Meet(&other.exact),
		write: m.write.Meet(&other.write), commands: m.commands.Meet(&other.commands),
		env: m.env.Meet(&other.env),
	}
	read, readHere, readThere := m.read.Meet(&other.read), m.read.Meet(&other.write), m.write.Meet(&other.read)
	both.read = read.Join(&readHere, &readThere)
	return both
}

// Join returns what either m or other matches.
func (m *Matcher) Join(other *Matcher) *Matcher {
	return &Matcher{
		tools: m.tools.Join(&other.tools), delegates: m.delegates.Join(&other.delegates),
		hosts: m.hosts.Join(&other.hosts), exact: m.exact.Join(&other.exact),
		read: m.read.Join(&other.read), write: m.write.Join(&other.write),
		commands: m.commands.Join(&other.commands), env: m.env.Join(&other.env),
	}
}

// Under returns what a role with scope m gets in a handoff from a sender who
// can give offer, which is the sender's scope joined with what it passes on.
// It is [Matcher.Meet], but that the role keeps its own delegates: they in
// their turn get no more than it has to give.
func (m *Matcher) Under(offer *Matcher) *Matcher {
	child := m.Meet(offer)
	child.delegates = m.delegates
	return child
}
