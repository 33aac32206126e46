package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/stackfile/manifest"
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

// exitError ends a command with a code of its choice. Without err, the command has said all there is to say.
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
	if text := err.Error(); text != "" {
		s.err.Error(explain(text))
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

// mistakes are the everyday ones, known by the words of the engine or its
// client: neither gives them a type. The first that matches counts.
var mistakes = []struct {
	words  string
	advice string
	// alone is set where the original words add nothing.
	alone bool
}{
	{"Worker nodes can't be used", "this node is a worker: run the command on a manager, or reach one with `-H ssh://USER@MANAGER` or a Docker context", true},
	{"This node is not a swarm manager", "this engine is not in a swarm: run `docker swarm init`, or reach a manager with `-H ssh://USER@MANAGER` or a Docker context", true},
	{"needs to be unlocked", "this manager is locked: run `docker swarm unlock`", true},
	{"The swarm does not have a leader", "the swarm has no leader: bring more than half of its managers back. Running tasks carry on meanwhile", true},
	{"permission denied while trying to connect", "Run as root, or join the docker group (`sudo usermod -aG docker $USER`) and log in again.", false},
	{"Cannot connect to the Docker daemon", "Start Docker, or choose another engine with DOCKER_HOST, -H or --context.", false},
	{"unable to resolve docker endpoint", "`docker context ls` lists the contexts.", false},
	{"error during connect", "Check that `docker info` works with the same settings.", false},
}

// explain adds what to do about an everyday mistake.
func explain(text string) string {
	for _, mistake := range mistakes {
		switch {
		case !strings.Contains(text, mistake.words):
		case mistake.alone:
			return mistake.advice
		default:
			return text + "\n" + mistake.advice
		}
	}
	if strings.HasSuffix(text, context.Canceled.Error()) {
		return "interrupted"
	}
	return text
}
