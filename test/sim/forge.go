package sim

// This file has the forge that takes commit statuses, and its faults.

import (
	"errors"
	"slices"
	"time"

	"github.com/stackop/stackop/internal/forge"
)

var errForgeDead = errors.New("the forge refused the connection")

// post sends a commit status. One that is on its way lands even if its sender dies.
func (p *process) post(status forge.Status) error {
	w := p.world
	if p.dead {
		return errForgeDead
	}
	s := w.sources[slices.IndexFunc(w.sources, func(s *source) bool { return "stackop/"+s.name == status.Context })]
	s.lastBusy = w.now
	takes := w.callRandom.between(10*time.Millisecond, 100*time.Millisecond)
	var err error
	switch {
	case w.now < w.forgeDeadUntil:
		err = errForgeDead
	case w.injects(RefusingForge, 10):
		err = &forge.Busy{Message: "429 Too Many Requests", Wait: w.callRandom.between(time.Second, 20*time.Second)}
	case w.injects(RefusingForge, 10):
		err = &forge.Refusal{Message: "403 Forbidden"}
		s.excuses.open(LostReport, status.Commit)
	case w.injects(SlowForge, 20):
		takes = w.callRandom.between(time.Second, 25*time.Second)
	}
	if err == nil {
		w.afterPending(takes, func() { s.posted(p, status, takes) })
	} else {
		w.logf(p.id, "cannot post %s on %.7s: %v", status.State, status.Commit, err)
	}
	p.wait(takes + time.Millisecond)
	return err
}

func (s *source) posted(by *process, status forge.Status, took time.Duration) {
	s.logf(by.id, "posts %s on %.7s in %s: %s", status.State, status.Commit, took, status.Description)
	s.excuses.close(status.Commit, LostReport)
	if last := s.reports[status.Commit]; last.takenAt > s.now-took && last.by != by {
		s.excuses.open(LostReport, status.Commit)
	}
	s.reports[status.Commit] = report{status.State, by, s.now}
	s.checkReport(status)
}

// report is the status that the forge shows beside a commit.
type report struct {
	state   forge.State
	by      *process
	takenAt time.Duration
}
