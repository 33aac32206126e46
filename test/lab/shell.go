package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// commandLimit ends a command that hangs, so that its test can say what it printed.
const commandLimit = 10 * time.Minute

// Shell runs commands as a user would, pointed at one node and cut off from
// the developer's own Docker settings. It is a value: the With methods return copies.
type Shell struct {
	lab   *Lab
	env   []string
	dir   string
	stdin string
}

// In returns a Shell whose working directory is dir.
func (s Shell) In(dir string) Shell {
	s.dir = dir
	return s
}

// WithEnv returns a Shell with more variables, each as KEY=VALUE.
func (s Shell) WithEnv(env ...string) Shell {
	s.env = slices.Concat(s.env, env)
	return s
}

// WithStdin returns a Shell whose commands read text.
func (s Shell) WithStdin(text string) Shell {
	s.stdin = text
	return s
}

// Docker runs the stock CLI.
func (s Shell) Docker(args ...string) Result {
	return s.Run(locate("docker"), args...)
}

// Edit runs a command of the stock CLI that reads an object and writes it back. The CLI gives up if Swarm itself
// writes to the object in between, as it does just after a create, so then it is run again.
func (s Shell) Edit(t testing.TB, args ...string) {
	t.Helper()
	var result Result
	Eventually(t, "the edit meets no other write", func() error {
		if result = s.Docker(args...); strings.Contains(result.Stderr, "update out of sequence") {
			return result.Err()
		}
		return nil
	})
	result.OK(t)
}

// Stackop runs the stackop binary, and builds it first if need be.
func (s Shell) Stackop(args ...string) Result {
	binary, err := s.lab.snapshot()
	if err != nil {
		return Result{Command: "make build", Stderr: err.Error(), Code: -1}
	}
	return s.Run(binary, args...)
}

// Run runs any program to its end.
func (s Shell) Run(program string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	defer cancel()
	return s.start(ctx, program, args).Wait()
}

// Background starts a program, and kills it when the test ends.
func (s Shell) Background(t testing.TB, program string, args ...string) *Process {
	ctx, cancel := context.WithCancel(context.Background())
	p := s.start(ctx, program, args)
	t.Cleanup(func() {
		cancel()
		if result := p.Wait(); t.Failed() {
			t.Logf("%s\n%s", result.Command, tail(p.Output(), dumpLines))
		}
	})
	return p
}

func (s Shell) environ() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DOCKER_") })
	return append(inherited, s.env...)
}

func (s Shell) start(ctx context.Context, program string, args []string) *Process {
	p := &Process{cmd: exec.CommandContext(ctx, program, args...), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Dir, p.cmd.WaitDelay = s.environ(), s.dir, time.Second
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(s.stdin), &p.stdout, &p.stderr
	err := p.cmd.Start()
	go func() {
		defer close(p.done)
		if err == nil {
			err = p.cmd.Wait()
		}
		if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
			_, _ = fmt.Fprintln(&p.stderr, err)
		}
	}()
	return p
}

// Process is a program that may still be running.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	done           chan struct{}
}

// Output returns all that the program has printed so far.
func (p *Process) Output() string {
	return p.stdout.String() + p.stderr.String()
}

// PID returns the program's process ID.
func (p *Process) PID() int {
	return p.cmd.Process.Pid
}

// Signal sends a signal, such as SIGTERM, SIGKILL, SIGSTOP or SIGCONT.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if p.cmd.Process == nil {
		t.Fatal(p.Wait())
	}
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatalf("signal %s: %v\n%s", p.cmd, err, p.Output())
	}
}

// Wait waits for the program to end.
func (p *Process) Wait() Result {
	<-p.done
	return Result{Command: p.cmd.String(), Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: p.cmd.ProcessState.ExitCode()}
}

// Result is how a command ended. Code is -1 if it did not start, or was killed.
type Result struct {
	Command        string
	Stdout, Stderr string
	Code           int
}

// Output returns both streams.
func (r Result) Output() string {
	return r.Stdout + r.Stderr
}

func (r Result) String() string {
	return fmt.Sprintf("%s: exit %d\n%s", r.Command, r.Code, r.Output())
}

// Err is nil if the command exited 0.
func (r Result) Err() error {
	if r.Code == 0 {
		return nil
	}
	return errors.New(r.String())
}

// OK ends the test unless the command exited 0, and returns its trimmed standard output.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(r.Exits(t, 0).Stdout)
}

// Exits ends the test unless the command exited with code and printed each of words.
func (r Result) Exits(t testing.TB, code int, words ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit %d from %s", code, r)
	}
	for _, word := range words {
		if !strings.Contains(r.Output(), word) {
			t.Fatalf("want %q from %s", word, r)
		}
	}
	return r
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
