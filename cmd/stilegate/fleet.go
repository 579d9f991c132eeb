package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	pglog "github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/store"
	pgstore "github.com/stilegate/stilegate/store/postgres"
)

var (
	fleetURL = regexp.MustCompile(`^\s*(?i:postgres(?:ql)?)://`)
	// A mistyped URL must not become a folder with the password in its name.
	notAFolder = regexp.MustCompile(`(?i)://|^postgres(ql)?:|\b(host|dbname|password)\s*=`)
	passwords  = regexp.MustCompile(`(?i)(postgres\w*:/*[^\s:/]*:)\S*(@)|(\bpassword=)[^\s&]+`)
)

// withoutPasswords is for messages that quote what was typed.
func withoutPasswords(message string) string {
	return passwords.ReplaceAllString(message, "$1$3…$2")
}

func (o *options) onFleet() bool { return fleetURL.MatchString(o.state) }

// A fleet is the database of a command, which uses one at most.
var fleet struct {
	pool  *pgxpool.Pool
	store store.Store
}

func (o *options) fleetPool() (_ *pgxpool.Pool, err error) {
	if fleet.pool == nil {
		fleet.pool, err = pgstore.Connect(context.Background(), fleetURL.ReplaceAllString(strings.TrimSpace(o.state), "postgres://"))
	}
	return fleet.pool, err
}

func leaveFleet() {
	if fleet.store != nil {
		fleet.store.Close()
	}
	if fleet.pool != nil {
		fleet.pool.Close()
	}
}

var errNotAState = errors.New("--state takes a folder, or a URL that starts with postgres://")

// locate points the configuration at the folder or the database that --state names.
func (o *options) locate(config *enforce.Config) error {
	switch {
	case !o.onFleet() && notAFolder.MatchString(o.state):
		return errNotAState
	case !o.onFleet():
		config.Dir = o.state
		return nil
	case config.Secret == nil && !o.secretless:
		return errors.New("a database holds no secret: set STILEGATE_SECRET to the fleet's, 32 bytes or more as hex")
	}
	pool, err := o.fleetPool()
	if err != nil {
		return err
	}
	if fleet.store == nil {
		if fleet.store, err = pgstore.Open(context.Background(), pool); err != nil {
			return err
		}
	}
	// Whoever can sign in to the database can delete a freeze. The pool has read the password.
	if err := os.Unsetenv("PGPASSWORD"); err != nil {
		return err
	}
	config.Store, config.OwnFiles = fleet.store, signInFiles()
	config.Log, err = pglog.Open(context.Background(), pool)
	return err
}

// signInFiles are where PostgreSQL's clients look for passwords and keys.
func signInFiles() []string {
	home, _ := os.UserHomeDir() // without one, none is read
	return regularFiles(os.Getenv("PGPASSFILE"), os.Getenv("PGSERVICEFILE"), os.Getenv("PGSSLKEY"),
		filepath.Join(home, ".pgpass"), filepath.Join(home, ".pg_service.conf"), filepath.Join(home, ".postgresql", "postgresql.key"))
}

// needFleet is needState for a database.
func (o *options) needFleet() error {
	pool, err := o.fleetPool()
	if err != nil {
		return err
	}
	exists, err := pgstore.Exists(context.Background(), pool)
	if err == nil && !exists {
		at := pool.Config().ConnConfig
		err = fmt.Errorf("there is no state in the database %q on %s", at.Database, at.Host)
	}
	return err
}
