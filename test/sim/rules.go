package sim

import "fmt"

// Rule names one way of breaking a promise.
//
// The rules are judged from what users asked for, what the controllers wrote and reported, and
// what tasks really did. They use none of the controllers' hashes or plans.
type Rule string

// The rules, by promise.
const (
	LostUpdate      Rule = "P1 another writer's change was lost"
	HoldIgnored     Rule = "P1 a held service was written"
	NoLease         Rule = "P1 a service was written without its lease"
	OtherStack      Rule = "P1 a pass touched another stack's object"
	FalseFailure    Rule = "P1 a sound revision failed"
	LostNodeFailure Rule = "P1 a lost node failed a sound canary"
	WrongCount      Rule = "P1 a person's count of replicas was not kept"
	HalfApplied     Rule = "P1 the services are not those of the revision in force"

	NeedlessWrite Rule = "P2 an unchanged service was written"
	IdleWrite     Rule = "P2 a pass that learnt nothing wrote the Status"

	Rerun    Rule = "P3 a one-shot ran again"
	NeverRan Rule = "P3 a one-shot did not run"

	Unproven        Rule = "P4 a wave went on before its canaries and one-shots had passed"
	WrittenAfterEnd Rule = "P4 a revision went on after it had ended"

	CutShort Rule = "P5 a task was not left to stop"
	Overlap  Rule = "P5 a task started beside one that it must wait for"

	UnaskedRemoval Rule = "P6 a service was removed unasked"
	WrongAnswer    Rule = "P6 an action's or a revision's result is wrong"
	NotRecorded    Rule = "P6 an action is missing from the record"
	Stuck          Rule = "P6 the swarm did not settle"
	KeepsWriting   Rule = "P6 the controllers did not stop writing"
	LeftBehind     Rule = "P6 something was left behind"

	EarlyTakeover Rule = "P7 a service started before another had let go of their volume or port"
	NeedlessStop  Rule = "P7 a service was stopped for nothing"

	RouteConflict   Rule = "Traffic: a canary and its stable service described a route differently"
	EarlyTraffic    Rule = "Traffic: an Isolated or unchecked canary was in the proxy"
	DroppedRequests Rule = "Traffic: a healthy canary was stopped before the proxy had dropped it"
	OverWeight      Rule = "Traffic: a canary got more than its step's share"
	SkippedStep     Rule = "Traffic: a step was skipped"
	FailedInProxy   Rule = "Traffic: a revision was Failed before the proxy had dropped its canary"
	EarlySwitch     Rule = "Traffic: green got the routes before it was whole and approved"
	MixedColours    Rule = "Traffic: a blue-green rollout could serve the old version after the new"
	Unbaked         Rule = "Traffic: a revision was Ready although its bake had not passed"

	NotInGit       Rule = "Git: a revision is not what the branch had next"
	SubmittedTwice Rule = "Git: a stack was submitted with no change"
	FailureRetried Rule = "Git: a revision that had failed was submitted again"
	PersonUndone   Rule = "Git: a person's rollback, hotfix or delete was undone"
	BeforeItsTurn  Rule = "Git: a stack was submitted before one that it comes after was Ready"
	AfterSuspend   Rule = "Git: a Source that was suspended or removed submitted a stack"
	TookTurns      Rule = "Git: a Source took a stack that another keeps"
	NotSubmitted   Rule = "Git: the branch's tip was not submitted"
	WrongPhase     Rule = "Git: a Source's phase or commit is wrong"
	WrongReport    Rule = "Git: a commit's status at the forge is wrong"
	BusySource     Rule = "Git: an idle Source wrote, fetched or posted"

	MovedDown    Rule = "Follow: a service moved down unasked"
	OfferedAgain Rule = "Follow: an image that had failed or was rolled back was offered again"
	Ineligible   Rule = "Follow: an image was offered that is too young or out of range"
	OfferedTwice Rule = "Follow: an offer made a second revision"
	OverAPerson  Rule = "Follow: a revision went past a person's request"
	NotFollowed  Rule = "Follow: the newest image was never tried"
)

// Crashed is no promise to users, and so is not among the Rules.
const Crashed Rule = "a pass panicked, or made an illegal move"

// Rules lists every rule.
var Rules = []Rule{
	LostUpdate, HoldIgnored, NoLease, OtherStack, FalseFailure, LostNodeFailure, WrongCount, HalfApplied,
	NeedlessWrite, IdleWrite, Rerun, NeverRan, Unproven, WrittenAfterEnd, CutShort, Overlap,
	UnaskedRemoval, WrongAnswer, NotRecorded, Stuck, KeepsWriting, LeftBehind, EarlyTakeover, NeedlessStop,
	RouteConflict, EarlyTraffic, DroppedRequests, OverWeight, SkippedStep, FailedInProxy,
	EarlySwitch, MixedColours, Unbaked,
	NotInGit, SubmittedTwice, FailureRetried, PersonUndone, BeforeItsTurn, AfterSuspend, TookTurns,
	NotSubmitted, WrongPhase, WrongReport, BusySource,
	MovedDown, OfferedAgain, Ineligible, OfferedTwice, OverAPerson, NotFollowed,
}

// Violation is a broken rule.
type Violation struct {
	Rule   Rule
	Detail string
}

func (v *Violation) Error() string { return string(v.Rule) + ": " + v.Detail }

// verdict is how a rule fared on one occasion when it applied.
type verdict struct {
	Violation
	kept bool
	// excuse is the one that covers the occasion, whether or not it was needed.
	excuse Excuse
}

func newVerdict(rule Rule, kept bool, excuse Excuse, format string, args ...any) verdict {
	v := verdict{Violation: Violation{Rule: rule}, kept: kept, excuse: excuse}
	if !kept {
		v.Detail = fmt.Sprintf(format, args...)
	}
	return v
}

func (v verdict) broken() bool { return !v.kept && v.excuse == noExcuse }

// require judges one occasion. Call it only where the rule applies, because that counts the rule as live.
func (w *world) require(rule Rule, kept bool, excuse Excuse, format string, args ...any) {
	w.record(newVerdict(rule, kept, excuse, format, args...))
}

func (w *world) record(v verdict) {
	switch {
	case w.failed():
	case v.excuse == noExcuse:
		w.report.Live[v.Rule] = true
		if !v.kept {
			w.logf("BROKEN", "%v", &v.Violation)
			w.report.Violation = &v.Violation
		}
	case !v.kept:
		w.logf("judge", "excuses by %q: %v", v.excuse, &v.Violation)
		w.report.Excused[v.excuse] = true
	}
}
