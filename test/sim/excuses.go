package sim

import (
	"math"
	"slices"
	"time"
)

// Excuse is a reason why a rule may be broken, for one subject and for a stretch of time.
// A rule names the excuses that it accepts, so none covers more than its comment says.
type Excuse string

// The excuses. docs/testing.md gives the documented behaviour behind each.
const (
	noExcuse Excuse = ""

	// KilledTask lets a revision fail on a release of which a stable task was killed during a rollout or
	// with the Status lost, or a green one, or more canaries than it has retries.
	// It ends when no rollout is in flight.
	KilledTask Excuse = "killed task"
	// InterruptedRun lets a revision fail on a one-shot's release whose task was killed or lost its node.
	// It ends when the one-shot is next run.
	InterruptedRun Excuse = "interrupted run"
	// RemovedByHand lets a revision fail on a service that a person removed during a rollout.
	// It ends when no rollout is in flight.
	RemovedByHand Excuse = "removed by hand"
	// Rescheduled lets Swarm start a database beside another, from when a node with one of its tasks
	// is lost until that node is back.
	Rescheduled Excuse = "rescheduled database"
	// PausedGiver lets a revision fail on a service that waits for a global one's port, from when a node is paused
	// until it is active and no rollout is in flight.
	PausedGiver Excuse = "paused giver"
	// NoDigest lets a release's digest be added or dropped, and a renamed database be taken for another image, from when a lookup of it got no answer
	// until a revision without that release is Ready and no kept revision has it.
	NoDigest Excuse = "no digest"

	// LateCreate covers a create that landed over a second after it was sent, and the object that it made.
	// It ends when the controllers next write to that object, or a revision is Ready.
	LateCreate Excuse = "late create"
	// LateRelease lets a controller write without a lease, from when its own release of it lands over a second late
	// while it is held up, until a second after it goes on.
	LateRelease Excuse = "late release"
	// LostCommit covers a write to a service that was committed in a Status which was then removed, or
	// whose Record and manifest both were. It ends as LateCreate does, and for a one-shot only with the next write to it.
	LostCommit Excuse = "lost commit"
	// LostPhase lets a revision go back to the phase on its manifest, if that was out of date when the Status
	// was removed. It ends when the Status is rebuilt.
	LostPhase Excuse = "lost phase"
	// LostHold lets a held service be written, from when both the Status and the Leases are gone
	// until it is released or held again.
	LostHold Excuse = "lost hold"
	// LostScale lets a service lose a person's count, or keep it, from when the Status is gone and no manifest
	// has what it said of that count, until the service is scaled again.
	LostScale Excuse = "lost scale"
	// LostRecord lets a network or a config outlive the stack, from when a Record is gone with no
	// manifest to rebuild it from, until a revision next gets a Record.
	LostRecord Excuse = "lost record"

	// LostBake lets web's update go unwatched, from when the Status is gone and so is the manifest
	// in force, or one that has web's release, until it gets another release.
	LostBake Excuse = "lost bake"
	// HeldAtFailure lets a service stay on a failed revision's release, and its canary in the proxy,
	// if it was held while that revision was put back.
	// It ends when the service gets another release, or a revision is Ready.
	HeldAtFailure Excuse = "held at failure"
	// AdoptedEdit lets a service keep or get back a person's edit that it had while the controllers had no
	// record of its spec. It ends when a revision is Ready and the service is without the edit.
	AdoptedEdit Excuse = "adopted edit"
	// NotAdopted lets what `docker stack deploy` made run on, outlive a delete and refuse a taker, until it is adopted.
	NotAdopted Excuse = "not adopted"

	// LostSubmission lets a Source go by an older submission of a stack or by none, from when the last one's manifest
	// is gone and no config of the Source records it, until the next.
	LostSubmission Excuse = "lost submission"
	// LostContent lets a revision fail for lack of a config that a Source stored beside its manifest,
	// from when a user removes that config until it is created again.
	LostContent Excuse = "lost content"
	// UnsubmittedContent lets a config outlive the stack, from when a Source creates it after a delete was asked for,
	// until the stack is next submitted. A delete must leave it for the revision that may follow.
	UnsubmittedContent Excuse = "unsubmitted content"
	// UnseenSuspend lets a Source go on, from when a controller misses the event of one of its configs
	// until it is labelled Suspended or is resumed.
	UnseenSuspend Excuse = "unseen suspend"
	// LostReport lets a commit's status be out of date, from when the forge refuses one for good,
	// or takes one after another controller's that it took meanwhile, until it takes the next.
	LostReport Excuse = "lost report"

	// Unpullable lets a revision fail on an image, from when a layer of it is missing
	// until that is back and no rollout is in flight.
	Unpullable Excuse = "unpullable image"
	// LostTrial lets an image be offered again, from when the manifest of the revision that had it is gone or retried
	// and the Follow config does not list it, until that lists it.
	LostTrial Excuse = "lost trial"
	// LostImage lets a service start again on its line's own image, from when both it and
	// every Record of the image that it had followed to are gone, until it is created.
	LostImage Excuse = "lost image"
	// UnseenRequest lets a followed image's revision go past a manifest whose event a controller has missed,
	// until a Status lists that manifest.
	UnseenRequest Excuse = "unseen request"
)

// Excuses lists every excuse.
var Excuses = []Excuse{
	KilledTask, InterruptedRun, RemovedByHand, Rescheduled, PausedGiver, NoDigest,
	LateCreate, LateRelease, LostCommit, LostPhase, LostHold, LostScale, LostRecord, LostBake,
	HeldAtFailure, AdoptedEdit, NotAdopted,
	LostSubmission, LostContent, UnsubmittedContent, UnseenSuspend, LostReport,
	Unpullable, LostTrial, LostImage, UnseenRequest,
}

// window is one excuse for one subject. The subject is a service's name in the
// Compose file, a release, or the name of any other object.
type window struct {
	excuse      Excuse
	subject     string
	from, until time.Duration
}

const stillOpen = time.Duration(math.MaxInt64)

// windows holds every excuse that a stack has had.
type windows struct {
	clock *scheduler
	all   []window
}

func (ws *windows) open(excuse Excuse, subject string) {
	if excuse != noExcuse && ws.current(subject, excuse) == noExcuse {
		ws.all = append(ws.all, window{excuse, subject, ws.clock.now, stillOpen})
	}
}

func (ws *windows) close(subject string, excuses ...Excuse) {
	ws.closeWhere(func(other string) bool { return other == subject }, excuses...)
}

func (ws *windows) closeAll(excuses ...Excuse) {
	ws.closeWhere(func(string) bool { return true }, excuses...)
}

func (ws *windows) closeWhere(ended func(subject string) bool, excuses ...Excuse) {
	for i, w := range ws.all {
		if w.until == stillOpen && slices.Contains(excuses, w.excuse) && ended(w.subject) {
			ws.all[i].until = ws.clock.now
		}
	}
}

// current returns one of the accepted excuses that covers the subject now, or noExcuse.
func (ws *windows) current(subject string, accepted ...Excuse) Excuse {
	return ws.at(ws.clock.now, subject, accepted...)
}

func (ws *windows) at(when time.Duration, subject string, accepted ...Excuse) Excuse {
	for _, w := range ws.all {
		if w.subject == subject && w.from <= when && when < w.until && slices.Contains(accepted, w.excuse) {
			return w.excuse
		}
	}
	return noExcuse
}
