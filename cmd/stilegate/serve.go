package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/enforce/openshell"
	"github.com/stilegate/stilegate/enforce/server"
)

type serveOptions struct {
	options
	server.Config
	access                               server.Access
	certificate, key, collector, servers string
	shell                                openshell.Config
	follow, observe, buffered, noReload  bool
}

func serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{Use: "serve", Short: "Serve the console, the query API, MCP over HTTP and OpenShell's hooks", Args: cobra.NoArgs}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	f := cmd.Flags()
	f.BoolVar(&o.follow, "follow", false, "enforce the state's active version of the policy, and no file")
	f.BoolVar(&o.noReload, "no-reload", false, "keep the policy as it is when its file changes")
	f.BoolVar(&o.observe, "observe", false, "judge and log calls, and let them run whatever the verdict")
	f.BoolVar(&o.buffered, "buffered", false, "answer before a decision is on disk")
	f.StringVar(&o.Address, "listen", server.DefaultAddress, "the `address` and port; any but loopback needs TLS")
	f.StringVar(&o.certificate, "tls-cert", "", "the certificate chain's PEM `file`")
	f.StringVar(&o.key, "tls-key", "", "the certificate's key `file`")
	f.StringArrayVar(&o.Console.Hosts, "host", nil, "a DNS `name` under which the server is reached; may be repeated")
	f.StringVar(&o.access.Team, "access-team", "", "require a Cloudflare Access token of this team's `domain`")
	f.StringVar(&o.access.Audience, "access-audience", "", "the Access application's AUD `tag`")
	f.StringVar(&o.access.Keys, "access-keys", "", "the `URL` or file of the Access keys (default: the team's)")
	f.StringVar(&o.servers, "servers", "", "serve the MCP servers of this mcpServers `file` at /mcp")
	f.StringVar(&o.shell.Gateway, "openshell-gateway", "", "serve the hooks of the OpenShell gateway with this `id`")
	f.StringVar(&o.shell.Keys, "openshell-keys", "", "the `file` or URL of that gateway's public key")
	f.StringVar(&o.OpenShellAddress, "openshell-listen", server.DefaultOpenShellAddress, "the hooks' `address` and port")
	f.StringVar(&o.shell.Name, "openshell-name", "stilegate", "the `name` under which the gateway lists the hooks")
	f.StringArrayVar(&o.shell.Roles, "openshell-role", nil, "a `role` that sandboxes may have, the first by default; may be repeated")
	f.StringVar(&o.shell.ControlRole, "openshell-control-role", "", "the `role` in which changes to a sandbox's policy are judged")
	f.IntVar(&o.MaxConnections, "max-connections", 0, "the most open connections (default 4096)")
	f.IntVar(&o.Rate, "rate", 0, "the most calls a second for each credential (default 50000)")
	f.IntVar(&o.MaxSessions, "max-sessions", 0, "the most sessions kept open (default 10000)")
	f.StringVar(&o.collector, "otlp", "", "the `URL` of an OpenTelemetry collector for spans")
	cmd.MarkFlagsMutuallyExclusive("follow", "policy")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := o.complete(cmd); err != nil {
			return err
		}
		if o.Telemetry, err = server.NewTelemetry(cmd.Context(), o.collector); err != nil {
			return err
		}
		return closing(o.with(cmd, o.open, func(gate *enforce.Gate) error { return o.serve(cmd, gate) }), o.Telemetry.Close())
	}
	return cmd
}

// complete reads what the flags name. A flag that is given but empty still
// counts, so that an unset variable in a script switches no protection off.
func (o *serveOptions) complete(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if o.follow {
		o.policy = ""
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if strings.HasPrefix(f.Name, "access-") {
			o.Access = &o.access
		} else if strings.HasPrefix(f.Name, "openshell-") {
			o.OpenShell = &o.shell
		}
	})
	if given("servers") {
		servers, err := mcp.LoadServers(o.servers)
		if err != nil {
			return err
		}
		o.MCP = &mcp.Config{Servers: servers}
	}
	if given("tls-cert") {
		pair, err := o.keyPair(cmd.Context())
		if err != nil {
			return fmt.Errorf("the TLS certificate: %w", err)
		}
		o.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return nil
}

func (o *serveOptions) keyPair(ctx context.Context) (tls.Certificate, error) {
	certificate, err := readText(ctx, o.certificate, 1<<20)
	key, keyErr := readText(ctx, o.key, 1<<20)
	if err = cmp.Or(err, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func (o *serveOptions) open(ctx context.Context, config enforce.Config) (*enforce.Gate, error) {
	config.Observe, config.Buffered, config.NoReload, config.Tracer = o.observe, o.buffered, o.noReload, o.Telemetry.Tracer
	config.OwnFiles = append(config.OwnFiles, regularFiles(o.key, o.servers, o.access.Keys, o.shell.Keys)...)
	sinks, err := webhookSinks()
	if err != nil {
		return nil, err
	}
	config.Alerts = append([]alert.Sink{alert.Slog(slog.Default())}, sinks...)
	o.Console.State = &config
	gate, err := enforce.Open(ctx, config)
	if o.follow && errors.Is(err, enforce.ErrNoPolicy) {
		err = errors.New("--follow needs an active version of the policy, and the state has none: promote one with `stilegate policy`, or leave the flag out")
	}
	return gate, err
}

// regularFiles leaves out the flags that are unset, or name a URL or a pipe.
func regularFiles(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || !info.Mode().IsRegular()
	})
}

func (o *serveOptions) serve(cmd *cobra.Command, gate *enforce.Gate) error {
	s, err := server.Listen(cmd.Context(), gate, o.Config)
	if err != nil {
		return err
	}
	fmt.Println("listening on", s.URL())
	if url := s.OpenShellURL(); url != "" {
		fmt.Println("OpenShell's hooks are on", url)
	}
	fmt.Printf("to sign in to the console, run `stilegate login --url %s`\n", s.URL())
	return s.Serve(cmd.Context())
}
