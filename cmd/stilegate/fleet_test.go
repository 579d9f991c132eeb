package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/internal/pgtest"
)

// TestFleetScripts gives each script two empty databases, $DB and $OTHER.
// $READER is $DB for a user who can only read.
func TestFleetScripts(t *testing.T) {
	server := pgtest.Server(t)
	require.NoError(t, pgtemp.Exec(pgtest.Database(t, server), `CREATE USER reader PASSWORD 'reads' IN ROLE pg_read_all_data`))
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/fleet",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus, "capture": capture},
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"DB", "OTHER"} {
				database, err := server.Database()
				if err != nil {
					return err
				}
				env.Setenv(name, database)
			}
			env.Setenv("ADDR", server.Addr)
			env.Setenv("SECRET", strings.Repeat("5e", 32))
			u, err := url.Parse(env.Getenv("DB"))
			if err == nil {
				password, _ := u.User.Password()
				env.Setenv("PASSWORD", password)
				u.User = url.UserPassword("reader", "reads")
				env.Setenv("READER", u.String())
			}
			return err
		},
	})
}
