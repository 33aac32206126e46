package sim

import (
	"cmp"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// This file has the rule for a story in which web bakes.

// monitor is how long a new task stays up before its bake can begin.
const monitor = 5 * time.Second

// noteOwedBake takes in a write that gives a service another release, or creates it.
func (j *judge) noteOwedBake(w serviceWrite, next release, putsBack bool) {
	if next.service != web {
		return
	}
	j.owesBake = release{}
	j.excuses.close(web, LostBake)
	if j.story.bakes && w.action == engine.Updated && !putsBack && cmp.Or(w.unfenced, w.mends) == noExcuse {
		j.owesBake = next
	}
}

// checkBaked is for a revision that has just become Ready.
func (j *judge) checkBaked(r *revision) {
	owed := j.owesBake
	j.owesBake = release{}
	cutShort := j.asked(v1alpha1.VerbPromote, 0, func(a *action) bool {
		return a.Revision != 0 && !a.rejected() && (a.open() || a.answered >= j.changedAt[web])
	})
	if !r.has(owed) || cutShort || j.isHurried(r) {
		return
	}
	excuse, earliestEnd := j.excuses.current(web, LostBake), j.changedAt[web]+atLeast(bake)
	j.require(Unbaked, j.now >= earliestEnd, excuse, "%s is Ready %s after web got %s", r.name, j.now-j.changedAt[web], owed)

	// A retry, or a lost Status, starts the bake afresh.
	crashed := j.lastTask(func(t *task) bool {
		down := sinceStart(t.down)
		return t.isStable() && t.release == owed && t.Status.State == swarm.TaskStateFailed && !t.interrupted &&
			max(r.began, j.changedAt[web], j.statusRebuiltAt) < down && down < earliestEnd+atLeast(monitor)
	})
	j.require(Unbaked, crashed == nil, excuse, "%s is Ready, and a task of %s crashed in its bake", r.name, owed)
}
