package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcp"
)

type mcpOptions struct {
	options
	session     enforce.SessionConfig
	gateway     mcp.Config
	file, facts string
	env         []string
	buffered    bool
}

func mcpCommand() *cobra.Command {
	var o mcpOptions
	cmd := &cobra.Command{
		Use:   "mcp [flags] {-- SERVER [ARG...] | URL | --servers FILE}",
		Short: "Be the gateway to MCP servers, on standard input and output",
		RunE:  o.run,
	}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.session.Role, "role", "", "the agent's `role`")
	flags.StringVar(&o.session.Agent, "agent", "", "the agent's `id`")
	flags.StringVar(&o.session.ID, "session", "", "the session's `id`; a new one starts without labels or spending (default: the agent's, or mcp)")
	flags.StringVar(&o.session.Task, "task", "", "the `task` that it shares with other sessions")
	flags.StringVar(&o.facts, "facts", "", "the session's facts, as a JSON `object`")
	flags.StringVar(&o.file, "servers", "", "a JSON `file` with mcpServers")
	flags.StringArrayVar(&o.env, "env", nil, "a `variable` for the server, as NAME or NAME=value")
	flags.DurationVar(&o.gateway.Wait, "wait", 0, "the longest `time` that a held call waits (default: while the client does)")
	flags.BoolVar(&o.buffered, "buffered", false, "start calls before their decisions are on disk")
	return cmd
}

func (o *mcpOptions) run(cmd *cobra.Command, args []string) (err error) {
	if o.gateway.Servers, err = o.servers(args); err != nil {
		return err
	}
	if o.facts != "" {
		facts := json.NewDecoder(strings.NewReader(o.facts))
		if facts.UseNumber(); facts.Decode(&o.session.Facts) != nil || facts.More() {
			return errors.New("--facts must be one JSON object")
		}
	}
	config, err := o.config()
	if err != nil {
		return err
	}
	config.Buffered, config.OwnFiles = o.buffered, append(config.OwnFiles, regularFiles(o.file)...)
	gate, err := enforce.Open(cmd.Context(), config)
	if err != nil {
		return err
	}
	return closing(o.serve(cmd, gate), gate.Close())
}

func (o *mcpOptions) serve(cmd *cobra.Command, gate *enforce.Gate) error {
	if err := needRole(gate.Policy(), "role", o.session.Role); err != nil {
		return err
	}
	// A conversation outlasts a restart of the gateway, and may span several gateways.
	o.session.ID = cmp.Or(o.session.ID, o.session.Agent, "mcp")
	ctx, session, err := gate.Start(cmd.Context(), o.session)
	if err != nil {
		return err
	}
	if labels := session.Labels(); len(labels) > 0 {
		fmt.Fprintf(os.Stderr, "session %q goes on with the labels %q: for a new conversation, give another --session\n", session.ID(), labels)
	}
	gateway, err := mcp.Open(ctx, gate, o.gateway)
	if err == nil {
		defer tuneForRelay()()
		stop := context.AfterFunc(ctx, func() { _ = gateway.Close() })
		err = errors.Join(gateway.Serve(ctx, nil), gateway.Close())
		stop()
	}
	return closing(err, session.Close())
}

func (o *mcpOptions) servers(args []string) ([]mcp.Server, error) {
	switch {
	case (o.file == "") == (len(args) == 0):
		return nil, errors.New("name either a server's command after --, or a file with --servers")
	case o.file != "" && len(o.env) > 0:
		return nil, errors.New(`--env is for a server on the command line: in a file each server has its "env"`)
	case o.file != "":
		return mcp.LoadServers(o.file)
	}
	// Servers that share a state must not share a name, and the words may hold a key.
	words := sha256.Sum256(fmt.Appendf(nil, "%q", args))
	if len(args) == 1 && (strings.HasPrefix(args[0], "http://") || strings.HasPrefix(args[0], "https://")) {
		return []mcp.Server{{Name: fmt.Sprintf("http-%x", words[:4]), URL: args[0]}}, nil
	}
	s := mcp.Server{Name: fmt.Sprintf("%s-%x", filepath.Base(args[0]), words[:4]), Command: args[0], Args: args[1:], Env: map[string]string{}}
	for _, variable := range o.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, fmt.Errorf("--env %s: no such variable is set", name)
			}
		}
		s.Env[name] = value
	}
	return []mcp.Server{s}, nil
}
