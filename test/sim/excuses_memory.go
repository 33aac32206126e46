package sim

// This file opens the excuses for what a Source or a followed image can no longer know.

import (
	"github.com/stackop/stackop/internal/swarm/engine"
)

// noteGone takes in the removal of one of the stack's configs, by anyone.
func (j *judge) noteGone(id string) {
	if r := j.revision(id); r != nil {
		r.gone = true
	}
	j.noteLostSubmission()
	j.noteLostTrials()
}

func (j *judge) noteLostSubmission() {
	if last := j.lastSubmission(); last != nil && last.gone && !last.recorded {
		j.excuses.open(LostSubmission, j.name)
	}
}

// followStateRemoved is for a user's removal. The controllers have no excuse for their own.
func (j *judge) followStateRemoved() {
	for _, t := range j.trials {
		t.listed = false
	}
	j.noteLostTrials()
}

func (j *judge) noteLostTrials() {
	for image, t := range j.trials {
		if t.of.gone && !t.listed {
			j.excuses.open(LostTrial, image.String())
		}
	}
}

// noteMissed takes in an event that a controller will never get.
func (w *world) noteMissed(event engine.Event) {
	if s := w.sourceOf[event.Name]; s != nil {
		s.excuses.open(UnseenSuspend, s.name)
	}
	if s := w.stackOf(event.Name, nil); s != nil && event.Action == engine.Created {
		s.judge.excuses.open(UnseenRequest, event.Name)
	}
}
