package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
)

const maxCheckpoint = 1 << 20

func verifyCommand() *cobra.Command {
	var o options
	var verify audit.VerifyOptions
	var saved string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every entry against the signed checkpoint",
		Example: `  cp .stilegate/log/checkpoint /mnt/safe/monday
  stilegate audit verify --checkpoint /mnt/safe/monday --key "$(cat /mnt/safe/key)"`,
		Args: cobra.NoArgs,
	}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.Flags().StringVar(&verify.Key, "key", "", "the verifier `key` to trust (default: the one in the state folder)")
	cmd.Flags().StringVar(&saved, "checkpoint", "", "a `file` with an earlier checkpoint, which the log must extend")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if saved != "" {
			if verify.Saved, err = readText(cmd.Context(), saved, maxCheckpoint); err != nil {
				return err
			}
			if verify.Saved = bytes.TrimSpace(verify.Saved); len(verify.Saved) == 0 {
				return fmt.Errorf("%s is empty: it should hold a checkpoint", saved)
			}
			verify.Saved = append(verify.Saved, '\n')
		}
		return o.withLog(func(storage audit.Storage, secret []byte) error {
			var hide func()
			verify.Key, verify.Secret = strings.TrimSpace(verify.Key), secret
			verify.Progress, hide = progress("verifying")
			report, err := audit.Verify(cmd.Context(), storage, verify)
			hide()
			if err != nil {
				return err
			}
			if o.json {
				return printJSON(report)
			}
			printReport(report, verify)
			return nil
		})
	}
	return cmd
}

func printReport(r *audit.Report, o audit.VerifyOptions) {
	fmt.Printf("%s: %s under a signed checkpoint\n", paint("ok"), plural(r.Size, "entry", "entries"))
	fmt.Printf("root     %s\nkey      %s\n", r.Root, text(r.Key))
	if r.Pending > 0 {
		fmt.Printf("pending  %d, not yet under a checkpoint\n", r.Pending)
	}
	if o.Secret != nil {
		fmt.Printf("content  %d kept, %d pruned\n", r.Kept, r.Pruned)
	} else {
		fmt.Println("content  not checked: there is no secret")
	}
	if o.Saved != nil {
		fmt.Println("history  extends the saved checkpoint")
	}
}

func logKeyCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "key", Short: "Print the log's verifier key", Args: cobra.NoArgs}
	o.stateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return o.withLog(func(storage audit.Storage, _ []byte) error {
			key, err := audit.Key(cmd.Context(), storage)
			if err == nil {
				fmt.Println(text(key))
			}
			return err
		})
	}
	return cmd
}
