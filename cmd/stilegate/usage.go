package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stilegate/stilegate/policy"
)

// nearest returns the name that word is most likely a slip for, or "".
func nearest(word string, names []string) string {
	best, least := "", min(len(word)/2, 2)+1
	for _, name := range names {
		if len(name) > len(word)+least { // agents choose some names, and their lengths
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); d < least {
			best, least = name, d
		}
	}
	return best
}

// unknownCommand points to the same word in another place, or else to a like one here.
func unknownCommand(cmd *cobra.Command, word string) error {
	var meant []string
	for _, parent := range cmd.Commands() {
		if slices.ContainsFunc(parent.Commands(), func(sub *cobra.Command) bool { return sub.Name() == word }) {
			meant = append(meant, fmt.Sprintf("%q", parent.Name()+" "+word))
		}
	}
	if cmd.Flags().Lookup(word) != nil {
		meant = append(meant, fmt.Sprintf("%q", "--"+word))
	}
	if near := cmd.SuggestionsFor(word); len(meant) == 0 && len(near) > 0 {
		meant = append(meant, fmt.Sprintf("%q", near[0]))
	}
	if len(meant) == 0 {
		return fmt.Errorf("unknown command %q; see %s --help", word, cmd.CommandPath())
	}
	return fmt.Errorf("unknown command %q; did you mean %s?", word, strings.Join(meant, " or "))
}

func badFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				names = append(names, f.Name)
			}
		})
		word := unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" { // -json, as package flag has it
			word, _, _ = strings.Cut(letters, "=")
		}
		if near := nearest(word, names); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

func badArguments(cmd *cobra.Command, args []string) error {
	switch {
	case strings.Contains(cmd.Use, " "):
		return fmt.Errorf("wrong number of arguments in %q; usage: %s", args, cmd.UseLine())
	case cmd.LocalFlags().Lookup("policy") != nil && (strings.HasSuffix(args[0], ".yaml") || strings.HasSuffix(args[0], ".yml")):
		return fmt.Errorf("name the policy with a flag: %s --policy %s", cmd.CommandPath(), args[0])
	}
	return fmt.Errorf("%s takes only flags, and %q is none; see %[1]s --help", cmd.CommandPath(), args[0])
}

// needRole fails if the policy has roles, and role is none of them. The gate
// would only deny each call, and an MCP client would only see no tools.
func needRole(p *policy.Policy, flag, role string) error {
	if _, known := p.Role(role); known || len(p.Roles()) == 0 {
		return nil
	}
	return fmt.Errorf("--%s must name one of the policy's roles: %s", flag, strings.Join(p.Roles(), ", "))
}
