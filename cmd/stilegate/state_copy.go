package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
)

func stateCommand() *cobra.Command {
	var from options
	to := options{secretless: true}
	cmd := &cobra.Command{
		Use:   "copy [FOLDER] URL",
		Short: "Move a state folder to an empty PostgreSQL database",
		Long: `Move a state folder to an empty PostgreSQL database: spending, labels, held
calls, freezes, versions, and the log with its kept content. Stop the folder's
gates first. Afterwards its log can be read, but no gate opens it.`,
		Example: "  stilegate state copy .stilegate postgres://stilegate@db.internal/fleet",
		Args:    cobra.RangeArgs(1, 2),
	}
	from.stateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if to.state = args[len(args)-1]; len(args) == 2 {
			from.state = args[0]
		}
		if from.onFleet() || !to.onFleet() {
			return errors.New("state copy takes a folder, and then a URL that starts with postgres://")
		}
		if err := from.needState(); err != nil {
			return err
		}
		config, err := to.config()
		if err != nil {
			return err
		}
		config.Dir = from.state
		show, hide := progress("copying")
		report, err := enforce.MoveState(cmd.Context(), config, show)
		if hide(); err != nil {
			return err
		}
		fmt.Printf("moved the state and %s, which verify there\n", plural(report.Size, "log entry", "log entries"))
		if config.Secret == nil {
			fmt.Printf("the secret is not in the database: give every node the one in %s\n", text(filepath.Join(from.state, "secret")))
		}
		return nil
	}
	return group("state", "Move the state", cmd)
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
