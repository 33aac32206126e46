package stack

import (
	"cmp"
	"time"

	"github.com/stackop/stackop/controllers/stack/snapshot"
)

// updateStep names a service as it is until it, or one of its tasks, is next written.
type updateStep struct {
	service string
	index   uint64
}

// standstills holds when each of Swarm's updates was first seen to stand still.
type standstills map[updateStep]time.Time

// mark sets StillFor on the snapshot's services. It returns what to keep.
func (since standstills) mark(snap *snapshot.Stack, now time.Time) standstills {
	next := standstills{}
	for _, service := range snap.Services {
		if !service.UpdateStandsStill() {
			continue
		}
		step := updateStep{service.ID, service.Version.Index}
		for _, task := range service.Tasks {
			step.index = max(step.index, task.Version.Index)
		}
		next[step] = cmp.Or(since[step], now)
		service.StillFor = now.Sub(next[step])
	}
	return next
}
