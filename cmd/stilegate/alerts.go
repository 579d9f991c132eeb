package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/alert"
)

// webhookSinks returns the webhooks that the environment names. Their URLs are
// secrets, and so are no flags.
func webhookSinks() (sinks []alert.Sink, err error) {
	for name, hook := range map[string]alert.Webhook{
		"STILEGATE_WEBHOOK":       {Secret: os.Getenv("STILEGATE_WEBHOOK_SECRET")},
		"STILEGATE_SLACK_WEBHOOK": {Slack: true},
	} {
		if hook.URL = os.Getenv(name); hook.URL == "" {
			continue
		}
		sink, err := hook.Sink()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		sinks = append(sinks, sink)
	}
	return sinks, nil
}

func alertsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "alerts", Short: "List recent alerts, newest first"}
	cmd.AddCommand(deliverCommand())
	limit := cmd.Flags().Uint16("limit", 50, "the most to list")
	return listing(cmd,
		func(ctx context.Context, gate *enforce.Gate) ([]alert.Alert, error) {
			return gate.Alerts().Recent(ctx, int(*limit))
		},
		func(a alert.Alert) []string {
			return []string{stamp(a.Time), a.Severity.String(), string(a.Kind), fmt.Sprint(a.Count), a.Agent.ID, a.Resource, a.Rule, fmt.Sprint(a.Index), alertText(&a)}
		},
		"TIME", "SEVERITY", "KIND", "COUNT", "AGENT", "RESOURCE", "RULE", "INDEX", "TEXT")
}

func alertText(a *alert.Alert) string {
	parts := []string{a.Text}
	if a.Observed {
		parts = append(parts, "(not enforced)")
	}
	if len(a.To) > 0 {
		parts = append(parts, "(for "+strings.Join(a.To, ", ")+")")
	}
	for _, sink := range slices.Sorted(maps.Keys(a.Waiting)) {
		parts = append(parts, fmt.Sprintf("(not yet delivered to %s: %s)", sink, a.Waiting[sink]))
	}
	return strings.Join(parts, " ")
}

func deliverCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use: "deliver", Short: "Deliver all processes' alerts to webhooks, until interrupted", Args: cobra.NoArgs,
		Long: `Deliver all processes' alerts to webhooks, until interrupted.

STILEGATE_WEBHOOK is a URL for JSON that STILEGATE_WEBHOOK_SECRET signs, and
STILEGATE_SLACK_WEBHOOK is one for Slack's messages.`,
	}
	o.stateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		sinks, err := webhookSinks()
		if err == nil && len(sinks) == 0 {
			err = errors.New("set STILEGATE_WEBHOOK or STILEGATE_SLACK_WEBHOOK")
		}
		if err = errors.Join(err, o.needState()); err != nil {
			return err
		}
		attach := func(ctx context.Context, config enforce.Config) (*enforce.Gate, error) {
			config.Alerts = sinks
			return enforce.Attach(ctx, config)
		}
		return o.with(cmd, attach, func(*enforce.Gate) error {
			<-cmd.Context().Done()
			return nil
		})
	}
	return cmd
}
