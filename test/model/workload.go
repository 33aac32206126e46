package model

import (
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
)

const (
	// shortestLife is how long a program that exits at once is seen running.
	shortestLife = 100 * time.Millisecond
	pollInterval = time.Second
)

// process is what the program in a container does.
type process struct {
	began time.Time

	// If exits is set, it prints lastLogLine and exits with exitCode after lifetime.
	exits       bool
	lifetime    time.Duration
	exitCode    int
	lastLogLine string

	// missingProgram is the program's path, if the image does not have it.
	missingProgram string

	// unhealthy is set if it always fails its health check, and warming until it first passes it.
	unhealthy, warming bool
	// errors is set if it answers 500 on every path but /healthz.
	errors bool
	// drain is how long it goes on after its stop signal.
	drain time.Duration
	// poll, if set, runs every pollInterval. It may change the other fields, to make the program exit.
	poll func(*process)
}

func (s *Swarm) processOf(c *swarm.ContainerSpec, imageEnv []string) process {
	switch {
	case slices.Equal(c.Command, []string{"/stackop", "check"}) && len(c.Args) > 0:
		return s.checker(c.Args)
	case len(c.Command) > 0 && strings.HasPrefix(c.Command[0], "/proc/"):
		return process{missingProgram: c.Command[0]}
	default:
		return probe(slices.Concat(c.Env, imageEnv))
	}
}

// probe behaves as the lab's probe does under MODE, AFTER and DRAIN.
func probe(env []string) process {
	after, _ := time.ParseDuration(Env(env, "AFTER"))
	drain, _ := time.ParseDuration(Env(env, "DRAIN"))
	p := process{lifetime: max(after, shortestLife), drain: drain}
	switch Env(env, "MODE") {
	case "crash":
		p.exits, p.exitCode, p.lifetime, p.lastLogLine = true, 1, shortestLife, "crashing on purpose"
	case "crash-later":
		p.exits, p.exitCode = true, 1
	case "job":
		p.exits = true
	case "unhealthy":
		p.unhealthy = true
	case "errors":
		p.errors = true
	}
	return p
}

// fails reports whether the process answers a request for path with an error.
func (p *process) fails(path string) bool {
	if path == "/healthz" {
		return p.unhealthy
	}
	return p.errors
}

// Env returns the value of a variable in a list of "NAME=value", or "".
func Env(env []string, name string) string {
	for _, variable := range env {
		if key, value, _ := strings.Cut(variable, "="); key == name {
			return value
		}
	}
	return ""
}
