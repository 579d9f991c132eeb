package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stilegate/stilegate/internal/pg"
)

var (
	errAmbiguous = errors.New("postgres: the URL is ambiguous: in a name or password, write @ as %40, / as %2F, ? as %3F and # as %23")
	errSwallowed = errors.New("postgres: a setting runs into the password: put a space between settings, and write an empty one as ''")
	errInvalid   = errors.New("postgres: the URL or one of its settings is not valid: write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with % as %25")

	// In "user= password=x", "user=u;password=x" and "/db&password=x", the password is part of a name.
	swallowed   = regexp.MustCompile(`(?i)(=\s*|[;,/]|^[^?]*&|\?.*\?)(ssl)?password\s*=`)
	settingName = regexp.MustCompile(`^[\w.]+$`)
)

// Connect returns a pool for a URL or a string of settings, as pgx reads them.
// The errors of pgx and the server repeat names and unknown settings, so it
// refuses a text in which the password could pass for one of those.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "/?#@") {
		return nil, errAmbiguous
	}
	if swallowed.MatchString(url) {
		return nil, errSwallowed
	}
	config, err := pgxpool.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("postgres: a file that the settings name cannot be read: %w", file)
	}
	if err != nil {
		return nil, errInvalid
	}
	for name := range config.ConnConfig.RuntimeParams {
		if !settingName.MatchString(name) { // as of a URL with another scheme
			return nil, errInvalid
		}
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = pg.Patience
	}
	return pgxpool.NewWithConfig(ctx, config)
}
