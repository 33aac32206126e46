package gitserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"
)

// SSHOptions say how to serve a repository. The zero value is a free loopback port and one ed25519 host key.
type SSHOptions struct {
	// Listener is closed with the server.
	Listener net.Listener
	HostKeys []Key
	// V0 leaves out AcceptEnv GIT_PROTOCOL, as OpenSSH does by default, so the server speaks protocol version 0.
	V0 bool
}

// SSHServer is OpenSSH, which lets one key run git's own commands as the user who runs the test.
type SSHServer struct {
	// URL is the repository's, in the form ssh://user@host:port/path.
	URL string
	// Key is the one that may log in.
	Key Key

	t           testing.TB
	v0          bool
	dir         string
	sshd, shell string
	listener    net.Listener
	connections atomic.Int64

	mu       sync.Mutex
	hostKeys []Key
}

// StartSSH serves the repository until the test ends. Each connection gets an sshd of its own, as under inetd, so the
// port is ours from the start and there is no daemon to wait for.
func (r *Repo) StartSSH(options SSHOptions) *SSHServer {
	r.t.Helper()
	s := &SSHServer{
		Key: NewKey(r.t), t: r.t, v0: options.V0, dir: r.t.TempDir(), listener: options.Listener,
		sshd: program(r.t, "sshd"), shell: program(r.t, "git-shell"),
	}
	account, err := user.Current()
	check(r.t, err)
	if account.Uid == "0" {
		// As root, sshd needs this directory, which its service would make.
		check(r.t, os.MkdirAll("/run/sshd", 0o755))
	}
	check(r.t, os.WriteFile(filepath.Join(s.dir, "authorized_keys"), []byte("restrict "+s.Key.Public+"\n"), 0o600))
	if len(options.HostKeys) == 0 {
		options.HostKeys = []Key{NewKey(r.t)}
	}
	s.SetHostKeys(options.HostKeys...)
	if s.listener == nil {
		s.listener, err = net.Listen("tcp", "127.0.0.1:0")
		check(r.t, err)
	}
	s.URL = fmt.Sprintf("ssh://%s@%s%s", account.Username, s.listener.Addr(), r.Dir)

	var running sync.WaitGroup
	running.Go(func() { s.accept(&running) })
	r.t.Cleanup(func() {
		_ = s.listener.Close()
		running.Wait()
	})
	return s
}

// SetHostKeys gives the server other keys, from the next connection on.
func (s *SSHServer) SetHostKeys(keys ...Key) {
	s.t.Helper()
	config := []string{
		"AuthorizedKeysFile " + filepath.Join(s.dir, "authorized_keys"),
		"AuthenticationMethods publickey", "StrictModes no", "UsePAM no", "PermitUserRC no",
		// With another home, the user's shell and git read none of the user's files.
		"SetEnv GIT_CONFIG_NOSYSTEM=1 HOME=" + s.dir,
		"ForceCommand exec " + s.shell + ` -c "$SSH_ORIGINAL_COMMAND"`,
	}
	if !s.v0 {
		config = append(config, "AcceptEnv GIT_PROTOCOL")
	}
	for _, key := range keys {
		config = append(config, "HostKey "+key.Path)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hostKeys = keys
	check(s.t, os.WriteFile(s.config()+".new", []byte(strings.Join(config, "\n")+"\n"), 0o600))
	check(s.t, os.Rename(s.config()+".new", s.config()))
}

func (s *SSHServer) config() string { return filepath.Join(s.dir, "sshd_config") }

// KnownHosts returns a known_hosts line for each of the server's keys.
func (s *SSHServer) KnownHosts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for _, key := range s.hostKeys {
		lines = append(lines, knownhosts.Normalize(s.listener.Addr().String())+" "+key.Public)
	}
	return lines
}

// Connections counts the connections that were accepted.
func (s *SSHServer) Connections() int { return int(s.connections.Load()) }

func (s *SSHServer) accept(running *sync.WaitGroup) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.connections.Add(1)
		running.Go(func() {
			if err := s.serve(conn); err != nil {
				s.t.Errorf("start sshd: %v", err)
			}
		})
	}
}

func (s *SSHServer) serve(conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return fmt.Errorf("it needs a TCP connection, not a %T", conn)
	}
	socket, err := tcp.File()
	if err != nil {
		return err
	}
	command := exec.Command(s.sshd, "-i", "-f", s.config(), "-E", filepath.Join(s.dir, "log"))
	command.Stdin, command.Stdout = socket, socket
	err = command.Start()
	_ = socket.Close()
	if err != nil {
		return err
	}
	// Shutting the socket ends sshd together with the processes that it has started.
	stop := context.AfterFunc(s.t.Context(), func() { _, _ = tcp.CloseRead(), tcp.CloseWrite() })
	defer stop()
	// sshd exits with 255 whenever a client hangs up.
	_ = command.Wait()
	return nil
}
