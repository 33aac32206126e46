package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"
)

const (
	pullTime  = 200 * time.Millisecond
	startTime = 300 * time.Millisecond
	// leaveTime is the pause that lets a task drop out of DNS before its stop signal.
	leaveTime    = 2 * time.Second
	defaultGrace = 10 * time.Second
	// livePID stands for the PID of any running container. Only its difference from 0 means anything.
	livePID = 1000
)

// run takes a task one step along its life.
func (s *Swarm) run(t *task) {
	if t.ended() {
		return
	}
	if t.DesiredState == swarm.TaskStateReady && s.isOpen(t.gate) {
		if t.JobIteration != nil {
			s.desire(t, swarm.TaskStateComplete)
		} else {
			s.desire(t, swarm.TaskStateRunning)
		}
	}
	switch state := t.Status.State; {
	case state == swarm.TaskStatePending:
		if t.wanted() {
			s.schedule(t)
		}
	case s.nodeOf(t).dead:
	case !t.wanted() && !t.started():
		t.due = time.Time{}
		s.report(t, swarm.TaskStateShutdown, "shutdown", "")
	case !t.wanted() && !t.stopping:
		s.stop(t)
	case state == swarm.TaskStateReady && t.DesiredState != swarm.TaskStateReady:
		s.start(t)
	case !s.reached(t.due):
	case state == swarm.TaskStatePreparing:
		s.pull(t)
	case t.stopping:
		s.stopped(t)
	default:
		s.supervise(t)
	}
}

func (s *Swarm) isOpen(g gate) bool {
	if s.now.Before(g.notBefore) {
		return false
	}
	if g.after == nil || g.after.ended() || g.after.Status.State == swarm.TaskStatePending || s.reached(g.giveUp) {
		return true
	}
	return s.nodeOf(g.after).Status.State == swarm.NodeStateDown
}

func (s *Swarm) pull(t *task) {
	t.due = time.Time{}
	c := t.Spec.ContainerSpec
	env, found := s.registry.pull(c.Image, t.specVersion.auth)
	if !found {
		s.report(t, swarm.TaskStateRejected, "preparing", "No such image: "+c.Image)
		return
	}
	t.process = s.processOf(c, env)
	s.report(t, swarm.TaskStateReady, "prepared", "")
}

func (s *Swarm) start(t *task) {
	t.process.began = s.now.Add(startTime)
	t.due = t.process.began
	t.Status.ContainerStatus = &swarm.ContainerStatus{ContainerID: t.ID}
	s.report(t, swarm.TaskStateStarting, "starting", "")
}

// supervise follows a started container: it comes up, passes or fails its health check, and may exit.
func (s *Swarm) supervise(t *task) {
	p := &t.process
	if p.missingProgram != "" {
		t.due, t.Status.ContainerStatus = time.Time{}, &swarm.ContainerStatus{ContainerID: t.ID, ExitCode: 127}
		failure := fmt.Sprintf("starting container failed: exec: %q: no such file or directory", p.missingProgram)
		s.report(t, swarm.TaskStateFailed, "starting", failure)
		return
	}
	if p.poll != nil {
		p.poll(p)
	}
	interval, retries := healthcheck(t.Spec.ContainerSpec)
	healthKnown := p.began.Add(interval)
	if p.unhealthy {
		healthKnown = p.began.Add(interval * time.Duration(retries))
	}
	exit := p.began.Add(p.lifetime)

	if t.Status.State == swarm.TaskStateStarting && s.reached(healthKnown) && !p.warming {
		if p.unhealthy && interval > 0 {
			s.stop(t)
			return
		}
		t.Status.ContainerStatus = &swarm.ContainerStatus{ContainerID: t.ID, PID: livePID}
		s.report(t, swarm.TaskStateRunning, "started", "")
	}
	if p.exits && s.reached(exit) {
		if p.lastLogLine != "" {
			t.log = []string{p.lastLogLine}
		}
		s.end(t, p.exitCode)
		return
	}
	t.due = time.Time{}
	soonest := func(at time.Time) {
		if at.After(s.now) && (t.due.IsZero() || at.Before(t.due)) {
			t.due = at
		}
	}
	soonest(healthKnown)
	if p.exits {
		soonest(exit)
	}
	if p.poll != nil {
		soonest(s.now.Add(pollInterval))
	}
}

// healthcheck returns an interval of zero for a container that has none.
func healthcheck(c *swarm.ContainerSpec) (interval time.Duration, retries int) {
	h := c.Healthcheck
	if h == nil || len(h.Test) == 0 || h.Test[0] == "NONE" {
		return 0, 0
	}
	return cmp.Or(h.Interval, 30*time.Second), cmp.Or(h.Retries, 3)
}

func grace(t *task) time.Duration {
	return ptr.Deref(t.Spec.ContainerSpec.StopGracePeriod, defaultGrace)
}

func (s *Swarm) stop(t *task) {
	wait := startTime + min(t.process.drain, grace(t))
	if len(t.Spec.Networks) > 0 && !t.wanted() {
		wait += leaveTime
	}
	t.stopping, t.due = true, s.now.Add(wait)
}

func (s *Swarm) stopped(t *task) {
	if t.process.drain > grace(t) {
		s.end(t, 137)
		return
	}
	s.end(t, 0)
}

func (s *Swarm) end(t *task, code int) {
	t.due = time.Time{}
	t.Status.ContainerStatus = &swarm.ContainerStatus{ContainerID: t.ID, ExitCode: code}
	switch {
	case !t.wanted():
		s.report(t, swarm.TaskStateShutdown, "shutdown", "")
	case code == 0 && t.Status.State == swarm.TaskStateStarting && s.runningAfterExit > 0:
		// The engine's wait for health returns no error if the container exits 0,
		// so the agent reports the task as started, and only then as finished.
		t.stopping, t.process.drain, t.due = true, 0, s.now.Add(s.runningAfterExit)
		s.report(t, swarm.TaskStateRunning, "started", "")
	case code == 0:
		s.report(t, swarm.TaskStateComplete, "finished", "")
		if svc := s.findService(t.ServiceID); svc.JobStatus != nil {
			svc.needsReconcile = true // The job may have more completions to go.
		}
	case t.stopping:
		s.report(t, swarm.TaskStateFailed, "starting", fmt.Sprintf("task: non-zero exit (%d): dockerexec: unhealthy container", code))
	default:
		s.report(t, swarm.TaskStateFailed, "started", fmt.Sprintf("task: non-zero exit (%d)", code))
	}
}
