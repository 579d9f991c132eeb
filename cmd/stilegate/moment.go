package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/xhit/go-str2duration/v2"
)

// A moment is a flag for a point in time: an age, a date in UTC, or RFC 3339.
type moment struct{ at *time.Time }

func (m moment) Set(text string) error {
	if age, err := str2duration.ParseDuration(text); err == nil && age >= 0 {
		*m.at = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			*m.at = at
			return nil
		}
	}
	return errors.New("give an age such as 90d or 12h, a date such as 2027-01-04, or a time such as 2027-01-04T09:00:00Z")
}

func (m moment) String() string { return "" }

func (m moment) Type() string { return "when" }

func periodFlags(cmd *cobra.Command, since, until *time.Time) {
	cmd.Flags().Var(moment{since}, "since", "from an age (2h, 7d), a date or a time")
	cmd.Flags().Var(moment{until}, "until", "up to an age, a date or a time")
}
