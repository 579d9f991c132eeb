package canon

import (
	"slices"
	"strings"
)

// A wrapper is a program that runs the command in its operands.
type wrapper struct {
	options
	skip    int    // operands before the command
	assigns bool   // NAME=value may come before the command
	chdir   string // the options that name the command's folder
	unset   string // the options that name a variable to remove
	idle    string // the options with which it runs no command
}

// An option that is left out here makes the command unknown: it starts a shell
// or an editor, or changes what a name or a path means.
var wrappers = map[string]wrapper{
	"env": {
		options: options{"i0vu:C:", "ignore-environment null debug unset: chdir:"},
		assigns: true, chdir: "C chdir", unset: "u unset",
	},
	"sudo": {
		options: options{"AbEHknPSlvKVu:g:p:C:D:T:", "non-interactive preserve-env:: set-home stdin background user: group: prompt: chdir: list"},
		assigns: true, chdir: "D chdir", idle: "l v K V list",
	},
	"doas":       {options: options{"nu:", ""}},
	"timeout":    {options: options{"fpvk:s:", "foreground preserve-status verbose kill-after: signal:"}, skip: 1},
	"nice":       {options: options{"0123456789n:", "adjustment:"}},
	"nohup":      {},
	"time":       {options: options{"pvqlf:", "portability verbose quiet format:"}},
	"stdbuf":     {options: options{"i:o:e:", "input: output: error:"}},
	"setsid":     {options: options{"cfw", "ctty fork wait"}},
	"ionice":     {options: options{"tpc:n:", "ignore class: classdata:"}, idle: "p"},
	"chrt":       {options: options{"bfiorp", "batch fifo idle other rr"}, skip: 1, idle: "p"},
	"taskset":    {options: options{"acp", "all-tasks cpu-list"}, skip: 1, idle: "p"},
	"flock":      {options: options{"sxenouFw:E:", "shared exclusive nonblock close unlock timeout: wait:"}, skip: 1},
	"watch":      {options: options{"bcegtxd::n:", "beep color errexit chgexit no-title exec differences:: interval:"}},
	"strace":     {options: options{"cCfqrtTvxye:s:", ""}},
	"ltrace":     {options: options{"cfStTe:s:", ""}},
	"prlimit":    {options: options{"c::d::f::n::s::t::u::v::", "as:: core:: cpu:: data:: fsize:: nofile:: nproc:: stack::"}},
	"setpriv":    {options: options{"", "no-new-privs nnp clear-groups init-groups reuid: regid:"}},
	"unshare":    {options: options{"fimnpruU", "fork ipc mount net pid user uts map-root-user mount-proc"}},
	"caffeinate": {options: options{"dimsut:w:", ""}},
	"busybox":    {},
	"toybox":     {},
	"xargs": {options: options{
		"0oprtxa:d:E:I:L:n:P:s:e::i::l::",
		"null no-run-if-empty verbose exit arg-file: delimiter: max-args: max-procs: max-chars: max-lines:: replace::",
	}},
}

// wrapped notes the commands that the program called name runs.
func (w *walker) wrapped(name string, args []word, in *state) {
	switch name {
	case "find":
		w.find(args, in)
		return
	case "su", "runuser", "sg", "script", "chroot", "nsenter", "parallel", "fish", "csh", "tcsh":
		w.opaque("a program is used that runs commands in a way that is not followed")
		return
	}
	spec, found := wrappers[name]
	if !found || len(args) == 1 && (args[0].is("--help") || args[0].is("--version")) {
		return
	}
	given, operands, ok := spec.parse(args)
	skip := min(spec.skip, len(operands))
	if !ok || slices.ContainsFunc(operands[:skip], func(x word) bool { return x.shape > single || name == "chrt" && !digitsOnly(x.text) }) {
		w.opaque(whyOption)
		return
	}
	among := func(names string, o option) bool { return slices.Contains(strings.Fields(names), o.name) }
	start := in
	for _, o := range given {
		switch {
		case among(spec.idle, o):
			return
		case among(spec.chdir, o):
			in = w.chdir(o.value, true, in.with(func(s *state) { s.dirs = start.dirs }))
		case among(spec.unset, o):
			in = w.assignNamed(o.value, in)
		}
	}
	if operands = operands[skip:]; spec.assigns {
		operands, in = w.leadingAssignments(operands, in)
	}
	switch {
	case name == "xargs":
		w.xargs(given, operands, in)
	case len(operands) == 0:
	case name == "flock" && (operands[0].is("-c") || operands[0].is("--command")):
		w.isolated(func() { w.runWords(operands[1:], posix, child(in)) })
	case name == "watch" && !slices.ContainsFunc(given, func(o option) bool { return among("x exec", o) }):
		w.isolated(func() { w.runWords(operands, posix, child(in)) })
	case operands[0].known() && operands[0].mayBeOption():
		w.opaque(whyOption)
	default:
		w.program(operands, in)
	}
}

func (w *walker) leadingAssignments(operands []word, in *state) ([]word, *state) {
	for ; len(operands) > 0 && operands[0].shape <= single; operands = operands[1:] {
		name, value, assigns := strings.Cut(operands[0].text, "=")
		if !assigns {
			break
		}
		in = w.assign(assignment{name: name, value: word{text: value, shape: operands[0].shape}, exported: true}, in)
	}
	return operands, in
}

func (w *walker) xargs(given []option, command []word, in *state) {
	if len(command) == 0 {
		command = []word{{text: "echo"}}
	}
	appends := true
	for _, o := range given {
		switch o.name {
		case "I", "i", "replace":
			if !o.value.known() {
				w.opaque(whyOption)
			} else if o.value.text == "" {
				o.value.text = "{}"
			}
			command, appends = replaced(command, o.value.text, single), false
		case "L", "l", "n", "max-lines", "max-args": // these cancel an earlier -I
			appends = true
		}
	}
	if appends {
		command = append(slices.Clip(command), anything)
	}
	w.stdin = nil
	w.program(command, in)
}

// replaced returns words with each that holds mark made unknown from there on.
func replaced(words []word, mark string, s shape) []word {
	words = slices.Clone(words)
	for i, x := range words {
		if before, _, found := strings.Cut(x.text, mark); found {
			words[i] = word{text: before, source: x.text, shape: max(s, x.shape)}
		} else if !x.known() { // the mark may begin in the known part
			words[i].text, words[i].node = x.text[:max(0, len(x.text)-len(mark)+1)], nil
		}
	}
	return words
}
