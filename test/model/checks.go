package model

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/check/protocol"
)

// warmUp is how long an http check tolerates bad answers before the first good one.
const warmUp = 10 * time.Second

// SetMetric sets the value that a prometheus check gets for query. Until then it has no data.
func (s *Swarm) SetMetric(query string, value float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metrics[query] = value
}

// checkFailure is why one round of a check did not pass.
type checkFailure struct {
	reason string
	code   int
	// patience is how long the check tolerates this failure before its first pass.
	patience time.Duration
}

// checker behaves as `stackop check` does: starting until it first passes, and then running until it does not.
func (s *Swarm) checker(args []string) process {
	flags := map[string]string{}
	var urls []string
	for _, arg := range args[1:] {
		if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag {
			name, value, _ := strings.Cut(flag, "=")
			flags[name] = value
		} else {
			urls = append(urls, arg)
		}
	}
	patience, _ := time.ParseDuration(flags["patience"])
	ask := func() checkFailure { return s.askTasks(urls, patience) }
	if args[0] == "prometheus" {
		ask = func() checkFailure { return s.askPrometheus(flags, patience) }
	}
	return process{warming: true, poll: func(p *process) {
		switch found, age := ask(), s.now.Sub(p.began); {
		case found.reason == "":
			p.warming = false
		case !p.warming:
			p.exits, p.lifetime, p.exitCode, p.lastLogLine = true, age, found.code, found.reason
		case age >= found.patience:
			p.exits, p.lifetime, p.exitCode, p.lastLogLine = true, age, protocol.ExitFailed, found.reason
		}
	}}
}

func (s *Swarm) askTasks(urls []string, patience time.Duration) checkFailure {
	for _, text := range urls {
		target, err := url.Parse(text)
		if err != nil {
			return checkFailure{reason: err.Error(), code: protocol.ExitUsage}
		}
		switch t := s.taskAt(target.Hostname()); {
		case t == nil || t.ended() || s.nodeOf(t).dead:
			return checkFailure{"no longer reachable: GET " + text + ": no route to host", protocol.ExitUnreachable, patience}
		case t.process.fails(target.Path):
			return checkFailure{"GET " + text + ": status 500 Internal Server Error", protocol.ExitFailed, warmUp}
		}
	}
	return checkFailure{}
}

func (s *Swarm) askPrometheus(flags map[string]string, patience time.Duration) checkFailure {
	value, found := s.metrics[flags["query"]]
	if !found {
		return checkFailure{"no data: the query matches no series", protocol.ExitFailed, patience}
	}
	if least, err := strconv.ParseFloat(flags["min"], 64); err == nil && value < least {
		reason := fmt.Sprintf("the value is %g, below the min of %g", value, least)
		return checkFailure{reason: reason, code: protocol.ExitFailed}
	}
	if most, err := strconv.ParseFloat(flags["max"], 64); err == nil && value > most {
		reason := fmt.Sprintf("the value is %g, above the max of %g", value, most)
		return checkFailure{reason: reason, code: protocol.ExitFailed}
	}
	return checkFailure{}
}

func (s *Swarm) taskAt(address string) *task {
	for _, t := range s.tasks {
		if t.address == address {
			return t
		}
	}
	return nil
}

// attach gives a task an address on each of its overlay networks. It is the same on all of them.
func (s *Swarm) attach(t *task) {
	for _, joined := range t.Spec.Networks {
		n := s.networks[s.findNetwork(joined.Target)]
		attachment := swarm.NetworkAttachment{Network: swarm.Network{ID: n.ID, Spec: swarm.NetworkSpec{Annotations: swarm.Annotations{Name: n.Name}}}}
		if n.Driver == overlay {
			t.address = fmt.Sprintf("10.%d.%d.%d", byte(t.serial>>16), byte(t.serial>>8), byte(t.serial))
			attachment.Addresses = []string{t.address + "/8"}
		}
		t.NetworksAttachments = append(t.NetworksAttachments, attachment)
	}
}
