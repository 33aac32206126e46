package sim

import (
	"time"

	"github.com/stackop/stackop/test/model"
	"github.com/stackop/stackop/test/virtual"
)

// scheduler runs everything, one thing at a time, in the order of the model's clock.
type scheduler struct {
	swarm   *model.Swarm
	virtual *virtual.Scheduler
	// now is the time since the run began.
	now time.Duration
}

func newScheduler(swarm *model.Swarm) *scheduler {
	s := &scheduler{swarm: swarm}
	s.virtual = virtual.New(timedSwarm{swarm, &s.now})
	return s
}

func (s *scheduler) after(d time.Duration, do func()) { s.virtual.AfterFunc(d, do) }

// run lets d pass, or less if stop returns true.
func (s *scheduler) run(d time.Duration, stop func() bool) { s.virtual.Run(d, stop) }

// timedSwarm counts the time that passes, for the model's listeners, which must not call it.
type timedSwarm struct {
	*model.Swarm
	elapsed *time.Duration
}

func (s timedSwarm) Advance(d time.Duration) {
	*s.elapsed += d
	s.Swarm.Advance(d)
}
