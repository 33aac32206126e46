package change

import (
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// A service that restarts only on failure may be a server or a one-shot. It is taken for
// a one-shot if its tasks finish before they have been seen to stay up, and for a server once they have.

func (in Input) isOneShot(s *spec.Service) bool {
	return s.DeclaredOneShot() || (!in.Status.Server && assess.IsOneShot(s, in.Live, in.Status.Run != nil))
}

// mayFinish reports whether the service could yet turn out to be a one-shot.
func (in Input) mayFinish(s *spec.Service) bool { return assess.MayFinish(s) && !in.Status.Server }

// watchForServer times the tasks of a service that no rollout is watching. That
// corrects a wrong guess, when someone starts a stopped server again.
func (m *machine) watchForServer(base *spec.Service) {
	was := m.Status.Up
	m.Status.Up = v1alpha1.Steady{}
	running := m.Status.Run != nil && !m.runPassed()
	if !m.mayFinish(base) || !assess.StayingUpShowsServer(base) || m.Live == nil || m.inRollout() || running {
		return
	}
	switch up, left := assess.StaysUp(was, m.Live, m.Now); {
	case left <= 0:
		m.noteStayedUp(base)
	case up.Since != 0:
		m.Status.Up = up
		m.requeue(left)
	}
}

// noteStayedUp takes in that the service's tasks have stayed up for the monitor window.
func (m *machine) noteStayedUp(s *spec.Service) {
	if m.mayFinish(s) && assess.StayingUpShowsServer(s) {
		m.Status.Server = true
		m.forgetRun()
	}
}

func (m *machine) forgetServer() { m.Status.Server = false }

// doubtOneShot gives up the guess that a service is a one-shot if its run passes a health
// check, or is still up at the deadline. In the second case it may only be a slow
// migration, so the revision still fails if some service waits for it.
func (m *machine) doubtOneShot(want *spec.Service, run assess.Assessment) assess.Assessment {
	health, healthchecked := m.Live.Count(m.Live.Serves), spec.HasHealthcheck(want.Spec)
	if !m.mayFinish(want) || !assess.StayingUpShowsServer(want) || !health.Full() || health.Up == 0 ||
		m.Live.Run().Failed() || (run.Pending() && !healthchecked) {
		return run
	}
	m.noteStayedUp(want)
	if !healthchecked && m.hasDependants() {
		return run
	}
	return assess.Pass()
}

func (in Input) hasDependants() bool {
	target := in.Records[in.Target].Stack
	return target != nil && slices.ContainsFunc(target.Services, func(s spec.Service) bool {
		return slices.Contains(s.DependsOn, in.Name)
	})
}

// adviceOnExit says what to do about a server whose task has exited 0 and is not restarted, if that is all it lacks.
func (in Input) adviceOnExit() string {
	if spec.RestartCondition(in.Live.Spec) != swarm.RestartPolicyConditionOnFailure {
		return ""
	}
	run := in.Live.Run()
	if len(run.Done) == 0 || len(run.Done)+len(in.Live.Tasks.Where(observed.Task.Up)) != run.Desired {
		return ""
	}
	return fmt.Sprintf("its task on %s exited 0, which on-failure does not restart; start it with "+
		"`docker service update --force %s`, or if it is a one-shot set x-stackop.oneShot: true",
		run.Done[0].Node.Name, in.Live.Spec.Name)
}
