package stack

import (
	"time"

	"github.com/stackop/stackop/controllers/stack/snapshot"
)

// longestExit is far more than a node takes to report that a container has exited.
const longestExit = 10 * time.Second

// pidless holds when each task was first seen running with no PID. Most such tasks have just exited. But an agent
// that is interrupted as it starts a container reports it running without its PID, and never corrects that.
type pidless map[string]time.Time

// mark sets Lasted on the snapshot's tasks that have been so for too long to have exited. It returns what to keep.
func (since pidless) mark(snap *snapshot.Stack, now time.Time) pidless {
	next := pidless{}
	for _, service := range snap.Services {
		for i, task := range service.Tasks {
			if !task.LacksPID() {
				continue
			}
			first, seen := since[task.ID]
			if !seen {
				first = now
			}
			next[task.ID], service.Tasks[i].Lasted = first, now.Sub(first) > longestExit
		}
	}
	return next
}
