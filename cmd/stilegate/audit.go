package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
)

func auditCommand() *cobra.Command {
	return group("audit", "Check, read and prune the log", verifyCommand(), logKeyCommand(), showCommand(), pruneCommand(), exportCommand(),
		patternsCommand(), acksCommand(), proveCommand(), checkProofCommand(), safetyCaseCommand())
}

// withLog hands use the log's storage, and its secret if there is one to be had.
func (o *options) withLog(use func(storage audit.Storage, secret []byte) error) error {
	if err := o.needState(); err != nil {
		return err
	}
	o.secretless = true
	config, err := o.config()
	if err != nil {
		return err
	}
	storage, secret, err := config.Audit()
	if err != nil {
		return err
	}
	if o.onFleet() && config.Secret == nil {
		secret = nil // that of a state folder which happens to be here
	}
	if err = use(storage, secret); errors.Is(err, audit.ErrCorrupt) {
		err = exit{statusFailed, err}
	}
	return closing(err, storage.Close())
}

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
			if verify.Saved, err = os.ReadFile(saved); err != nil {
				return err
			}
			if len(verify.Saved) == 0 {
				return fmt.Errorf("%s is empty: it should hold a checkpoint", saved)
			}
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

func pruneCommand() *cobra.Command {
	var o options
	var prune audit.PruneOptions
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Erase kept arguments and facts, by age or session; the entries stay",
		Example: "  stilegate audit prune --older-than 90d\n  stilegate audit prune --session chat-42",
		Args:    cobra.NoArgs,
	}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.Flags().Var(moment{&prune.Before}, "older-than", "erase what is older than an age (90d, 12h), a date or a time")
	cmd.Flags().StringVar(&prune.Session, "session", "", "erase what belongs to the session with this `id`")
	cmd.MarkFlagsOneRequired("older-than", "session")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return o.withLog(func(storage audit.Storage, secret []byte) error {
			if _, err := audit.Key(cmd.Context(), storage); err != nil {
				return err // opening would make a log where there is none
			}
			if secret == nil {
				return errors.New("pruning is logged, and so needs the state's secret: set STILEGATE_SECRET")
			}
			config, err := o.config()
			if err != nil {
				return err
			}
			log, err := audit.Open(cmd.Context(), storage, audit.Options{Secret: secret, Signer: config.LogKey})
			if err != nil {
				return err
			}
			var hide func()
			prune.Progress, hide = progress("pruning")
			n, err := log.Prune(cmd.Context(), prune)
			hide()
			if err := errors.Join(err, log.Close()); err != nil {
				return err
			}
			if o.json {
				return printJSON(map[string]int64{"pruned": n})
			}
			fmt.Printf("erased the kept content of %s\n", plural(n, "entry", "entries"))
			return nil
		})
	}
	return cmd
}
