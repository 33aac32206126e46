package cli

import (
	"context"
	"errors"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/docker"
)

// The exit codes are a public contract.
const (
	exitOK           = 0
	exitOther        = 1
	exitInvalid      = 2
	exitFailed       = 3
	exitSuperseded   = 4
	exitTimedOut     = 5
	exitNoController = 6
	exitAwaiting     = 7

	// exitChanges is plan's answer under --detailed-exitcode, as it is Terraform's.
	exitChanges = 2
)

// exitError ends a command with a code of its choice. Without err, nothing more is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exit prints why a command ended, and returns its exit code.
func (s *session) exit(err error) int {
	if err == nil {
		return exitOK
	}
	if errors.Is(err, errInterrupted) {
		s.err.Say("") // A terminal has echoed ^C.
	}
	if err.Error() != "" {
		s.err.Error(explain(err))
	}
	return exitCode(err)
}

func exitCode(err error) int {
	if chosen, ok := errors.AsType[*exitError](err); ok {
		return chosen.code
	}
	if _, ok := errors.AsType[*manifest.Error](err); ok {
		return exitInvalid
	}
	switch {
	case errors.Is(err, client.ErrNoController):
		return exitNoController
	case errors.Is(err, client.ErrTimedOut):
		return exitTimedOut
	default:
		return exitOther
	}
}

// explain returns the text of err, with what to do about it if it is a common one. Where the engine's own words add
// nothing, it replaces them.
func explain(err error) string {
	const reach = "with `-H ssh://USER@MANAGER` or a Docker context"
	switch docker.SetupFaultOf(err) {
	case docker.OnWorker:
		return "this node is a worker: run the command on a manager, or reach one " + reach
	case docker.NotInSwarm:
		return "this engine is not in a swarm: run `docker swarm init`, or reach a manager " + reach
	case docker.ManagerLocked:
		return "this manager is locked: run `docker swarm unlock`"
	case docker.NoLeader:
		return "the swarm has no leader: bring more than half of its managers back. Running tasks carry on meanwhile"
	case docker.SocketDenied:
		return err.Error() +
			"\nRun as root, or join the docker group (`sudo usermod -aG docker $USER`) and log in again."
	case docker.DaemonDown:
		return err.Error() + "\nStart Docker, or choose another engine with DOCKER_HOST, -H or --context."
	case docker.UnknownContext:
		return err.Error() + "\n`docker context ls` lists the contexts."
	case docker.ConnectionFailed:
		return err.Error() + "\nCheck that `docker info` works with the same settings."
	default:
		if errors.Is(err, context.Canceled) {
			return "interrupted"
		}
		return err.Error()
	}
}
