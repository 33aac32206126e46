package spec

import (
	"cmp"
	"time"

	"github.com/docker/docker/api/types/swarm"
)

// nudge is the bit of an update's monitor window that the canonical form leaves out.
const nudge = time.Nanosecond

// Nudged returns a spec that means the same as s, but makes Swarm start its
// update afresh. Swarm keeps the updater that it has unless the spec differs.
func Nudged(s swarm.ServiceSpec) swarm.ServiceSpec {
	s = Clone(s)
	if s.UpdateConfig == nil {
		s.UpdateConfig = &swarm.UpdateConfig{Parallelism: 1} // Swarm's defaults, spelt out.
	}
	s.UpdateConfig.Monitor = cmp.Or(s.UpdateConfig.Monitor, DefaultMonitor) ^ nudge
	return s
}
