// Package pgtemp runs throw-away PostgreSQL servers on loopback, for tests,
// benchmarks and examples.
package pgtemp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing says that this machine has no server to start.
var ErrMissing = errors.New("PostgreSQL's server is not installed: run .ci/postgres, or put initdb on the PATH")

// A Server keeps its data in a temporary folder. It syncs to disk as any other.
type Server struct {
	// Addr is its host and port.
	Addr string

	bin, dir, password string
	owner              *syscall.SysProcAttr
	process            *os.Process
	ended              chan struct{}
}

// Start makes and starts a server.
func Start() (_ *Server, err error) {
	s := &Server{password: rand.Text()}
	if s.bin, err = programs(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "stilegate-postgres"); err != nil {
		return nil, err
	}
	if err := s.make(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func programs() (string, error) {
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && len(debian) > 0 {
		initdb, err = debian[len(debian)-1], nil
	}
	if err != nil {
		return "", ErrMissing
	}
	return filepath.Dir(initdb), nil
}

func (s *Server) make() (err error) {
	password := filepath.Join(s.dir, "password")
	if err := os.WriteFile(password, []byte(s.password), 0o600); err != nil {
		return err
	}
	if s.owner, err = handOver(s.dir, password); err != nil {
		return err
	}
	initdb := s.command("initdb", "--username=stilegate", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale", "--encoding=UTF8")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	// The port lies below those that the kernel hands out, so that no other
	// program is given it while the server is down.
	for range 100 {
		s.Addr = fmt.Sprint("127.0.0.1:", 10_000+mathrand.N(20_000))
		var free net.Listener
		if free, err = net.Listen("tcp", s.Addr); err == nil {
			free.Close()
			return s.Restart()
		}
	}
	return err
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append([]string{"-D", "data"}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.owner
	return cmd
}

// Crash stops the server with no checkpoint, so that it has to recover.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGQUIT) // it may have ended
		<-s.ended
		s.process = nil
	}
}

// Restart crashes the server if it runs, and returns once it answers again.
func (s *Server) Restart() error {
	s.Crash()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(s.Addr)
	cmd := s.command("postgres", "-h", host, "-p", port, "-k", "", "-N", "300")
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = cmd.Process, ended
	go func() {
		_ = cmd.Wait() // its log says why
		close(ended)
	}()
	for giveUp := time.After(time.Minute); Exec(s.url("postgres"), "") != nil; {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-ended:
		case <-giveUp:
		}
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("postgres did not start:\n%s", said)
	}
	return nil
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://stilegate:%s@%s/%s?sslmode=disable", s.password, s.Addr, database)
}

// Database makes an empty database, and returns its URL.
func (s *Server) Database() (string, error) {
	name := rand.Text()
	return s.url(name), Exec(s.url("postgres"), `CREATE DATABASE "`+name+`"`)
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// Exec runs SQL on a connection of its own.
func Exec(url, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql, args...)
	return err
}
