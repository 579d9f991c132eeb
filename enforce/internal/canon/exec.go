package canon

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/stilegate/stilegate/verdict"
)

const (
	maxCommand = 4 << 20 // bytes; the scripts inside it may add three times as much
	maxSteps   = 10_000
	maxDepth   = 1000    // of statements and expressions; each link of a pipeline or && chain is one
	maxWork    = 500_000 // words and statements visited: functions and loops are visited again
	maxFolders = 32      // in which one command may run; beyond that its folder is unknown
)

var (
	errTooLong = fmt.Errorf("the command is longer than %d MiB: write long text to a file first", maxCommand>>20)
	errTooDeep = fmt.Errorf("the command is nested more than %d levels deep, or a function in it calls itself", maxDepth)
	errTooMuch = fmt.Errorf("the command has more than %d actions, or too many words: split it up", maxSteps)
)

// A walker goes through a command as a shell would, down every branch, and
// notes each action.
type walker struct {
	*Resolver
	call  Call
	given map[string]any
	err   error

	script       // the one that is being walked
	stdin  *word // the here-document that the current command reads
	tested int   // how many enclosing conditions switch "set -e" off
	// excused counts the enclosing "!" and "||", after which a command that fails can still pass.
	excused int
	inText  int      // how many here-documents and ${...} enclose the current word
	jumps   *state   // where a break, continue or return may have left
	seen    []*state // the first, and each with another folder or PATH

	at syntax.Pos // of the current statement in the outermost script

	depth, work, bytes int
	again              int // above 0 while the same text is walked once more

	variables
	functions map[string][]*function
	defined   []*function
	traps     []trap
	counters  []string // programs that were trusted to print only numbers
	// Opening /dev/stdout reopens the file behind it, even one that was opened to be read.
	reopens, crossed bool
	printed          []operand // of echo and printf
	unknowns         bool      // whether any word is unknown, and so may hold what was printed

	parser *syntax.Parser
	reader sourceReader
}

var walkers = sync.Pool{New: func() any { return &walker{parser: syntax.NewParser()} }}

func (r *Resolver) execCall(args map[string]any) (Call, error) {
	given, err := readExecArgs(args)
	if err != nil {
		return Call{}, err
	}
	w := walkers.Get().(*walker)
	w.Resolver, w.given, w.call.resolver = r, args, r
	w.run(given)
	defer w.recycle() // not after a panic, which leaves the parser in any state
	if w.err != nil {
		return Call{}, w.err
	}
	call := w.call
	call.Steps, call.operands = exactly(call.Steps), exactly(call.operands)
	return call, nil
}

// recycle keeps the parser and the room that the lists have grown, and nothing of the command.
func (w *walker) recycle() {
	parser, steps, operands, seen := w.parser, w.call.Steps, w.call.operands, w.seen
	clear(steps)
	clear(operands)
	clear(seen)
	*w = walker{}
	w.parser, w.call.Steps, w.call.operands, w.seen = parser, steps[:0], operands[:0], seen[:0]
	walkers.Put(w)
}

// exactly is slices.Clone, which rounds the size up and so takes longer.
func exactly[T any](list []T) []T {
	own := make([]T, len(list))
	copy(own, list)
	return own
}

func (w *walker) run(given execArgs) {
	switch in := w.start(given); {
	case w.err != nil:
	case given.argv != nil:
		w.program(w.givenWords(given.argv), in)
	default:
		w.runScript(given.command, either, in)
	}
	if w.err == nil {
		w.finish()
	}
}

// start returns the state in which the command begins.
func (w *walker) start(given execArgs) *state {
	in := w.origin
	w.seen, w.call.folders = append(w.seen[:0], in), in.dirs
	if given.dir != "" {
		dir, err := w.Path(given.dir)
		if err != nil {
			w.fail(fmt.Errorf("dir: %w", err))
		}
		in = &state{dirs: []string{dir}, search: in.search}
		w.seen, w.call.folders = append(w.seen[:0], in), in.dirs
		w.call.operands = append(w.call.operands, operand{[]word{{text: dir}}, in.dirs})
	}
	if len(given.env) == 0 {
		return in
	}
	for _, name := range slices.Sorted(maps.Keys(given.env)) {
		value, ok := given.env[name].(string)
		if !ok || name == "" || strings.ContainsAny(name, "=\x00") {
			w.fail(errEnv)
		}
		in = w.assign(assignment{name: name, value: word{text: value}, exported: true}, in)
	}
	return in
}

func (w *walker) givenWords(argv []any) []word {
	if !w.spend(len(argv)) {
		return nil
	}
	words := make([]word, len(argv))
	for i, arg := range argv {
		text, ok := arg.(string)
		if !ok || strings.IndexByte(text, 0) >= 0 {
			w.fail(fmt.Errorf("argv[%d] must be a string without NUL bytes", i))
		}
		words[i].text = text
	}
	return words
}

// finish judges what depends on the whole command.
func (w *walker) finish() {
	w.runDeferred()
	w.checkVariables()
	if w.reopens && w.crossed {
		w.add(Step{Tool: verdict.FileWrite, Why: "/dev/stdout or /dev/stderr may stand for another file here"})
	}
	if w.unknowns {
		w.call.operands = append(w.call.operands, w.printed...)
	}
	if len(w.call.Steps) == 0 {
		w.emit([]word{{text: ":"}}, w.seen[0], true)
	}
}

func (w *walker) fail(err error) { w.err = cmp.Or(w.err, err) }

// spend counts work, and reports whether to go on.
func (w *walker) spend(n int) bool {
	if w.work += n; w.work > maxWork {
		w.fail(errTooMuch)
	}
	return w.err == nil
}

func (w *walker) spendOn(text string) bool { return w.spend(len(text) / 64) }

// enter goes one level down, and reports whether to go on. Pair it with leave either way.
func (w *walker) enter() bool {
	if w.depth++; w.depth > maxDepth {
		w.fail(errTooDeep)
	}
	return w.spend(1)
}

func (w *walker) leave() { w.depth-- }

func (w *walker) add(s Step) {
	if len(w.call.Steps) == maxSteps {
		w.fail(errTooMuch)
		return
	}
	s.Line, s.Column = int32(w.at.Line()), int32(w.at.Col())
	s.Again = s.Again || w.again > 0
	w.call.Steps = append(w.call.Steps, s)
}

// emit notes a command, once for each folder in which it may run.
func (w *walker) emit(words []word, in *state, incidental bool) {
	if !w.spend(len(words)) {
		return
	}
	argv := make([]any, len(words))
	for i := range words {
		argv[i] = words[i].value()
		w.unknowns = w.unknowns || !words[i].known()
	}
	for i, dir := range in.folders() {
		w.add(Step{Tool: verdict.Exec, Argv: argv, Incidental: incidental, Again: i > 0, dir: dir, args: w.given})
	}
}

// opaque notes that a command may run which cannot be known.
func (w *walker) opaque(why string) {
	if n := len(w.call.Steps); n == 0 || w.call.Steps[n-1].Why != why {
		w.unknowns = true
		w.add(Step{Tool: verdict.Exec, Argv: []any{verdict.Unknown{}, verdict.Unknown{}}, Why: why, args: w.given})
	}
}
