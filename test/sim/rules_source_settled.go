package sim

// This file has the rules for what a Source says of itself, and for where it must end up.

import (
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/forge"
)

// checkReport is for a status that the forge takes.
func (s *source) checkReport(status forge.Status) {
	if status.State != forge.Success {
		return
	}
	c := s.find(status.Commit)
	for _, stack := range s.stacksOf(c) {
		s.require(WrongReport, stack.judge.wasReadyOn(s, c, s.now), noExcuse,
			"%.7s is a success, and %s has not been Ready on it", c.hash, stack.name)
	}
}

func (s *source) stacksOf(c *commit) []*stack {
	return slices.DeleteFunc(slices.Clone(s.stacks), func(stack *stack) bool { return !s.claims(c, stack) })
}

func (s *source) checkSettled(vs *verdicts) {
	vs.require(BusySource, s.now-s.lastBusy >= quietPeriod, noExcuse, "the controllers are still at work on %s", s.name)
	for _, sync := range s.syncs {
		vs.require(Stuck, sync.phase != "" || sync.removed, noExcuse, "%s has no result", sync.name)
	}
	config := s.inForce()
	if config == nil {
		return
	}
	phase := v1alpha1.Phase(config.labels[v1alpha1.LabelPhase])
	if config.suspend {
		vs.require(WrongPhase, phase == sourceapi.PhaseSuspended, noExcuse, "%s is suspended, and is %q", s.name, phase)
		s.noteRestraint(vs)
		return
	}
	c := s.tip()
	vs.require(WrongPhase, config.labels[v1alpha1.LabelCommit] == c.hash, noExcuse,
		"%s is at %.7s, and the tip is %.7s", s.name, config.labels[v1alpha1.LabelCommit], c.hash)
	for _, stack := range s.stacksOf(c) {
		s.checkSubmitted(vs, stack)
	}
	s.checkPhase(vs, phase, config.labels[v1alpha1.LabelMessage])

	// A success stands, whatever happens to the stacks afterwards.
	state := s.reports[c.hash].state
	vs.require(WrongReport, state == forge.Success || (state == forge.Failure && phase != v1alpha1.PhaseReady),
		s.excuses.current(c.hash, LostReport), "%s is %s, and the forge shows %q on %.7s", s.name, phase, state, c.hash)
}

// noteRestraint counts the rule for a suspend as live while there is something to submit.
func (s *source) noteRestraint(vs *verdicts) {
	for _, stack := range s.stacks {
		if f := s.tip().valid(stack.name); f != nil && !s.hasSubmitted(stack, f) {
			vs.require(AfterSuspend, true, s.excuses.current(s.name, UnseenSuspend), "")
		}
	}
}

func (s *source) hasSubmitted(stack *stack, f *stackFile) bool {
	last := stack.judge.lastSubmission()
	return last != nil && last.source == s && last.file.equals(f)
}

// checkSubmitted wants the tip's file to be the stack's last submission, unless something is in its way.
func (s *source) checkSubmitted(vs *verdicts, stack *stack) {
	j, f := stack.judge, s.tip().valid(stack.name)
	lost := j.excuses.current(stack.name, LostSubmission)
	for before := s.comesAfter[stack]; before != nil; before = s.comesAfter[before] {
		if !s.isSurelyReady(before) {
			return
		}
	}
	switch last := j.lastSubmission(); {
	case f == nil:
	case s.isContested(stack) && (last == nil || last.source != s):
		vs.require(TookTurns, true, lost, "")
	case s.hasSubmitted(stack, f):
		vs.require(NotSubmitted, true, lost, "")
		vs.require(j.ruleForRepeating(last), true, lost, "")
	default:
		// A Source that is stored again goes by its own last manifest, if the one that replaced it is gone.
		isOwn := func(older *submission) bool { return older.source == s && !older.gone && older.file.equals(f) }
		if last != nil && last.gone && last.source != s && slices.ContainsFunc(j.submissions, isOwn) {
			lost = LostSubmission
		}
		vs.require(NotSubmitted, false, lost, "%s has %s for %s", s.name, f, stack.name)
	}
}

// isContested reports whether another Source names the stack. One that is suspended goes by the commit that it last read.
func (s *source) isContested(stack *stack) bool {
	return slices.ContainsFunc(s.sources, func(other *source) bool {
		config := other.inForce()
		if other == s || config == nil {
			return false
		}
		c := other.find(config.labels[v1alpha1.LabelCommit])
		return (c == nil && slices.Contains(other.stacks, stack)) || (c != nil && other.claims(c, stack))
	})
}

// checkPhase leaves open what a Source says of a stack whose manifests someone has removed, or has applied again.
func (s *source) checkPhase(vs *verdicts, phase v1alpha1.Phase, message string) {
	stacks := s.stacksOf(s.tip())
	ready := len(stacks) > 0 && !slices.ContainsFunc(stacks, func(stack *stack) bool { return !s.isSurelyReady(stack) })
	failed := slices.ContainsFunc(stacks, func(stack *stack) bool {
		inForce := stack.judge.inForce()
		return inForce == nil || !inForce.file.equals(s.tip().valid(stack.name))
	})
	vs.require(WrongPhase, (phase == v1alpha1.PhaseReady && !failed) || (phase == v1alpha1.PhaseFailed && !ready),
		noExcuse, "%s is %q: %s", s.name, phase, message)
}

// isSurelyReady reports whether a stack runs the tip's file, as the Source submitted it and with nothing done since.
func (s *source) isSurelyReady(stack *stack) bool {
	j, f := stack.judge, s.tip().valid(stack.name)
	if before := s.comesAfter[stack]; f == nil || !s.hasSubmitted(stack, f) || (before != nil && !s.claims(s.tip(), before)) {
		return false
	}
	last, inForce := j.lastSubmission(), j.inForce()
	untouched := !j.isOverridden(last) && !slices.ContainsFunc(j.revisions, func(r *revision) bool {
		return r.index >= last.index && r.removed
	})
	return untouched && inForce != nil && inForce.index >= last.index && j.status.Phase != v1alpha1.PhaseDegraded
}
