package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
)

func auditCommand() *cobra.Command {
	return group("audit", "Check, read and prune the log", verifyCommand(), logKeyCommand(), showCommand(), pruneCommand(), exportCommand(),
		patternsCommand(), acksCommand(), proveCommand(), checkProofCommand(), safetyCaseCommand())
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
		if err := o.needOwnLog(cmd.Context(), "pruning is logged"); err != nil {
			return err
		}
		signer, err := loadSigner(os.Getenv("STILEGATE_LOG_KEY"))
		if err != nil {
			return err
		}
		return o.withLog(func(storage audit.Storage, secret []byte) error {
			log, err := audit.Open(cmd.Context(), storage, audit.Options{Secret: secret, Signer: signer})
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

func exportCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "export FOLDER",
		Short:   "Write the log to FOLDER/log as tlog-tiles, or bring an export up to date",
		Example: `  stilegate audit export --state "$FLEET" evidence`,
		Args:    cobra.ExactArgs(1),
	}
	o.stateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if notAFolder.MatchString(args[0]) {
			return errors.New("an export goes to a folder; name the database with --state")
		}
		return o.withLog(func(storage audit.Storage, _ []byte) error {
			folder := audit.Dir(args[0])
			show, hide := progress("exporting")
			defer hide()
			size, err := audit.Copy(cmd.Context(), folder, storage, audit.CopyOptions{Progress: show})
			if err == nil {
				_, err = audit.Verify(cmd.Context(), folder, audit.VerifyOptions{Progress: show})
			}
			if err := cmp.Or(err, folder.Close()); err != nil {
				return err
			}
			hide()
			fmt.Printf("exported %s to %s\n", plural(size, "entry", "entries"), text(filepath.Join(args[0], "log")))
			return nil
		})
	}
	return cmd
}
