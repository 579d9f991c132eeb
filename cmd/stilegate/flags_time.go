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

// A span is a flag for a length of time, which may be in days or weeks too.
type span struct{ length *time.Duration }

func (s span) Set(text string) (err error) {
	if *s.length, err = str2duration.ParseDuration(text); err != nil || *s.length < 0 {
		return errors.New("give a length of time such as 90s, 12h or 7d")
	}
	return nil
}

func (s span) String() string {
	if *s.length == 0 {
		return ""
	}
	return str2duration.String(*s.length)
}

func (s span) Type() string { return "time" }
