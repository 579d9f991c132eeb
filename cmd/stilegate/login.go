package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/identity/person"
)

const defaultConsoleURL = "http://127.0.0.1:7420/"

func loginCommand() *cobra.Command {
	var o options
	var base string
	cmd := &cobra.Command{Use: "login", Short: "Print a one-time link that signs you in to the console", Args: cobra.NoArgs}
	o.personFlags(cmd)
	cmd.Flags().StringVar(&base, "url", defaultConsoleURL, "the console's `address`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return o.asPerson(cmd, func(gate *enforce.Gate, key *person.Key) error {
			link, err := console.Link(cmd.Context(), gate, key, base)
			if err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Open this within %.0f minutes. It works once, for whoever has it.\n", console.LinkLife.Minutes())
			fmt.Println(link)
			return nil
		})
	}
	return cmd
}
