package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// sshUser is the account of every forge.
	sshUser = "git"
	// goodbyeTimeout is how long the server's process gets to exit by itself.
	goodbyeTimeout = time.Second
	longestStderr  = 4 << 10
)

// sshConnection runs git-upload-pack on the server.
type sshConnection struct {
	// life ends with the connection, and closes its socket.
	life    context.Context
	end     context.CancelFunc
	client  *ssh.Client
	process *sshProcess
}

func newSSHConnection() *sshConnection {
	life, end := context.WithCancel(context.Background())
	return &sshConnection{life: life, end: end}
}

func (s *sshConnection) advertise(c *call) (io.ReadCloser, error) {
	if s.client == nil {
		if err := s.logIn(c); err != nil {
			return nil, err
		}
	}
	if s.process != nil {
		_ = s.process.session.Close()
	}
	var err error
	s.process, err = startUploadPack(s.client, c.target.directory)
	return io.NopCloser(s.process), err
}

func (s *sshConnection) logIn(c *call) error {
	t := c.target
	if t.signer == nil {
		return fault("an SSH URL needs git.sshKey; set it to a deploy key that may read the repository")
	}
	user := cmp.Or(t.User, sshUser)
	client, err := dialSSH(s.life, c, &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(t.signer)}, HostKeyAlgorithms: t.pins.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error { return t.pins.check(t.Address, key) },
	})
	// The library has no type for this error.
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return faultf("%s refused the login of %s with git.sshKey (%s); add its public key to the repository "+
			"as a deploy key", t.server(), user, ssh.FingerprintSHA256(t.signer.PublicKey()))
	}
	s.client = client
	return err
}

// dialSSH returns a client whose socket is closed when life ends, even during the handshake.
func dialSSH(life context.Context, c *call, config *ssh.ClientConfig) (*ssh.Client, error) {
	socket, err := new(net.Dialer).DialContext(life, "tcp", c.target.hostPort())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(life, func() { _ = socket.Close() })
	c.progress()
	conn, channels, requests, err := ssh.NewClientConn(socket, c.target.hostPort(), config)
	if err != nil {
		return nil, err
	}
	c.progress()
	return ssh.NewClient(conn, channels, requests), nil
}

func (s *sshConnection) send(_ *call, request []byte, _ bool) (io.ReadCloser, error) {
	// A write fails if the process has exited, and then its output says why.
	_, _ = s.process.stdin.Write(request)
	return io.NopCloser(s.process), nil
}

// canPoll is false because git-upload-pack caches refs, and so that each poll notices a revoked or changed key.
func (s *sshConnection) canPoll() bool { return false }

// close sends a flush packet first. Without it the server's process fails, and a forge logs an error for each poll.
func (s *sshConnection) close() {
	timeout := time.AfterFunc(goodbyeTimeout, s.end)
	defer timeout.Stop()
	defer s.end()
	var goodbye request
	goodbye.flush()
	_, _ = s.process.stdin.Write(goodbye.Bytes())
	_ = s.process.stdin.Close()
	_ = s.process.wait()
}

func (s *sshConnection) abort() { s.end() }

// sshProcess is a git-upload-pack that runs on the server.
type sshProcess struct {
	session *ssh.Session
	stdin   io.WriteCloser
	stdout  io.Reader
	stderr  boundedBuffer
	wait    func() error
}

func startUploadPack(client *ssh.Client, directory string) (*sshProcess, error) {
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	p := &sshProcess{session: session, wait: sync.OnceValue(session.Wait)}
	session.Stderr = &p.stderr
	if p.stdin, err = session.StdinPipe(); err != nil {
		return nil, err
	}
	if p.stdout, err = session.StdoutPipe(); err != nil {
		return nil, err
	}
	// Unlike Setenv, this waits for no reply. A server that refuses the variable answers in version 0.
	variable := ssh.Marshal(struct{ Name, Value string }{"GIT_PROTOCOL", "version=2"})
	if _, err := session.SendRequest("env", false, variable); err != nil {
		return nil, err
	}
	return p, session.Start("git-upload-pack '" + shellEscapes.Replace(directory) + "'")
}

// shellEscapes is git's own quoting, which is the only one that git-shell reads.
var shellEscapes = strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`)

// Read turns the end of the output into what the process said, since a good answer is never read past its last packet.
func (p *sshProcess) Read(data []byte) (int, error) {
	n, err := p.stdout.Read(data)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	_ = p.wait()
	if len(p.stderr) == 0 {
		return n, err
	}
	return n, serverError(p.stderr)
}

// boundedBuffer keeps the start of what is written to it.
type boundedBuffer []byte

func (b *boundedBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), longestStderr-len(*b))]...)
	return len(data), nil
}
