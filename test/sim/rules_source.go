package sim

// This file has the rules for a revision that a Source stores.

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// noticeWithin is how long a controller that nothing holds up may take to act on a suspend. It allows for slow calls.
const noticeWithin = 10 * time.Second

// submission is a revision that a Source has stored.
type submission struct {
	*revision
	source *source
	// stay is the place in the repository's tips of the commit that it was made from.
	stay             int
	sentAt, landedAt time.Duration
	// heldUntil is the end of its controller's last freeze. It may have been decided before that.
	heldUntil time.Duration
	// recorded is set while a config of the Source has it in its state.
	recorded bool
}

// lastSubmission is the last of any Source, or nil.
func (j *judge) lastSubmission() *submission {
	if len(j.submissions) == 0 {
		return nil
	}
	return j.submissions[len(j.submissions)-1]
}

func (j *judge) submitted(w *write, r *revision) {
	name, hash := w.labels[v1alpha1.LabelSource], w.labels[v1alpha1.LabelCommit]
	s := j.sources[slices.IndexFunc(j.sources, func(s *source) bool { return s.name == name })]
	next := &submission{revision: r, source: s, sentAt: w.sentAt, landedAt: j.now, heldUntil: w.by.heldUpUntil()}
	r.late = j.unfenced(w)
	last := j.lastSubmission()
	defer func() {
		j.submissions = append(j.submissions, next)
		j.excuses.close(j.name, LostSubmission)
		j.excuses.closeAll(UnsubmittedContent)
	}()

	c := s.find(hash)
	j.require(NotInGit, c != nil && c.valid(j.name).equals(r.file), noExcuse,
		"%s has %s, which the commit %.7s has not", r.name, r.file, hash)
	if c == nil {
		return
	}
	j.checkOrder(next, c)
	j.checkAfter(next, c)
	if !s.isActive() {
		lateness := w.sentAt - max(s.stoppedAt, w.by.heldUpUntil())
		j.require(AfterSuspend, lateness <= noticeWithin, s.excuses.current(s.name, UnseenSuspend),
			"%s was sent %s after %s had stopped", r.name, w.sentAt-s.stoppedAt, s.name)
	}
	switch {
	case last == nil:
	case last.source != s:
		j.checkTakeOver(last, next)
	default:
		j.checkChange(last, next)
	}
}

// checkOrder wants a Source to go through the branch's history in order. It finds the earliest stay that allows that.
func (j *judge) checkOrder(next *submission, c *commit) {
	s, first := next.source, 0
	for _, earlier := range j.submissions {
		if earlier.source == s && earlier.late == noExcuse {
			first = earlier.stay
		}
	}
	next.stay = s.nextStay(first, c.hash)
	j.require(NotInGit, next.stay >= 0, next.late, "%s is from %.7s, which the branch has left behind", next.name, c.hash)
	if next.stay < 0 {
		next.stay = s.nextStay(0, c.hash)
	}
}

// checkChange is for two submissions of one Source in a row.
func (j *judge) checkChange(last, next *submission) {
	rule := j.ruleForRepeating(last)
	if !last.file.equals(next.file) {
		j.require(SubmittedTwice, true, noExcuse, "")
		return
	}
	s := next.source
	asked := slices.IndexFunc(s.syncs, func(sync *syncRequest) bool {
		return sync.resubmit == j.stack && !sync.spent && sync.phase != v1alpha1.PhaseRejected &&
			(sync.phase == "" || sync.answered > last.sentAt)
	})
	excuse := cmp.Or(next.late, j.excuses.current(j.name, LostSubmission))
	if next.heldUntil >= last.landedAt || next.sentAt <= last.landedAt {
		excuse = cmp.Or(excuse, last.late)
	}
	if asked >= 0 && excuse == noExcuse {
		s.syncs[asked].spent = true
	}
	j.require(rule, asked >= 0, excuse, "%s repeats %s", next.name, last.name)
}

// ruleForRepeating names the harm that submitting the same again would do.
func (j *judge) ruleForRepeating(last *submission) Rule {
	switch {
	case j.isOverridden(last):
		return PersonUndone
	case last.failedAt != 0:
		return FailureRetried
	default:
		return SubmittedTwice
	}
}

// isOverridden reports whether a person has asked for something else since a submission.
func (j *judge) isOverridden(last *submission) bool {
	return slices.ContainsFunc(j.revisions, func(r *revision) bool { return r.index > last.index && !r.followed && !r.submitted }) ||
		j.asked(v1alpha1.VerbDelete, last.index, func(a *action) bool { return !a.rejected() })
}

// checkTakeOver wants the Source that kept the stack to have been removed, or to have stopped naming it.
func (j *judge) checkTakeOver(last, next *submission) {
	keeper := last.source
	letGo := keeper.absentSince(last.sentAt) || slices.ContainsFunc(keeper.tips[last.stay:], func(t tip) bool {
		return !keeper.claims(t.commit, j.stack)
	})
	j.require(TookTurns, letGo, cmp.Or(next.late, last.late, j.excuses.current(j.name, LostSubmission)),
		"%s has submitted %s, which %s keeps", next.source.name, j.name, keeper.name)
}

// checkAfter wants each stack that this one comes after to have been Ready on what the commit has for it.
func (j *judge) checkAfter(next *submission, c *commit) {
	s := next.source
	for before := s.comesAfter[j.stack]; before != nil; before = s.comesAfter[before] {
		j.require(BeforeItsTurn, before.judge.wasReadyOn(s, c, next.sentAt), noExcuse,
			"%s is from %.7s, and %s has not been Ready on that", next.name, c.hash, before.name)
	}
}

// wasReadyOn reports whether, by a time, the stack has been Ready on a submission that did for a commit.
func (j *judge) wasReadyOn(s *source, c *commit, by time.Duration) bool {
	pushedAt := s.tips[s.nextStay(0, c.hash)].from
	for i, candidate := range j.submissions {
		replaced := i+1 < len(j.submissions) && j.submissions[i+1].landedAt < pushedAt && j.submissions[i+1].recorded &&
			!j.submissions[i+1].file.equals(candidate.file)
		if candidate.source != s || replaced || !candidate.file.equals(c.valid(j.name)) {
			continue
		}
		if slices.ContainsFunc(j.revisions, func(r *revision) bool {
			// A rollback has the index of its action, and may become Ready long after that.
			since := r.index >= candidate.index || r.readyAt >= candidate.landedAt
			// If the submission is removed or superseded, the revision that was in force may stay so.
			ended := candidate.gone || j.revisions[len(j.revisions)-1].index > candidate.index
			stays := ended && !slices.ContainsFunc(j.revisions, func(later *revision) bool {
				return later.readyAt > r.readyAt && later.readyAt <= candidate.landedAt
			})
			return (since || stays) && r.file.equals(candidate.file) && r.readyAt != 0 && r.readyAt <= by
		}) {
			return true
		}
	}
	return false
}
