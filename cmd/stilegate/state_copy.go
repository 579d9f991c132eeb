package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
)

func stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy FOLDER URL",
		Short: "Move a state folder to an empty PostgreSQL database",
		Long: `Move a state folder to an empty PostgreSQL database: spending, labels, held
calls, freezes, versions, and the log with its kept content. Stop the folder's
gates first. Afterwards its log can be read, but no gate opens it.`,
		Example: "  stilegate state copy .stilegate postgres://stilegate@db.internal/fleet",
		Args:    cobra.ExactArgs(2),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, to := options{state: args[0]}, options{state: args[1], secretless: true}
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
