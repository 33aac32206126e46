package v1alpha1

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StackStatus is all that the controllers know of a stack beyond what Swarm
// can tell them. It is stored in LabelState and written by compare-and-swap.
type StackStatus struct {
	Phase   Phase  `json:"phase"`
	Message string `json:"message,omitempty"`

	// Revision is the number of the newest valid revision, the target. StableRevision is
	// that of the revision in force, the last one that was Ready.
	Revision       int `json:"revision,omitempty"`
	StableRevision int `json:"stableRevision,omitempty"`
	// Stable is the key of the Record of the revision in force. It outlives that revision's manifest.
	Stable RecordKey `json:"stable,omitempty"`

	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Warnings   []string           `json:"warnings,omitempty"`

	// Revisions is the history, oldest first. The manifests' own labels follow it.
	Revisions []RevisionStatus          `json:"revisions,omitempty"`
	Rollout   *RolloutStatus            `json:"rollout,omitempty"`
	Services  map[string]*ServiceStatus `json:"services,omitempty"`
	Deletion  *DeletionStatus           `json:"deletion,omitempty"`
	Restart   *RestartStatus            `json:"restart,omitempty"`

	// Held lists the services that a person holds; HoldAll stands for every one.
	Held []string `json:"held,omitempty"`

	// Verdicts are the results of actions whose own labels do not show them yet.
	Verdicts []Verdict `json:"verdicts,omitempty"`
	// Outbox holds the notifications that are still to be delivered.
	Outbox []Notification `json:"outbox,omitempty"`

	// Rebuilt is set if this status was made, at the start of its Clock, for services that were ours already.
	Rebuilt bool `json:"rebuilt,omitempty"`

	Marks Marks `json:"marks"`
	Clock Clock `json:"clock"`
}

// HoldAll is the entry of StackStatus.Held that covers every service.
const HoldAll = "*"

// Holds reports whether a person holds the service.
func (s *StackStatus) Holds(service string) bool {
	return slices.Contains(s.Held, service) || slices.Contains(s.Held, HoldAll)
}

// RecordKey names one of a stack's Records.
type RecordKey string

// Marks are the highest indexes and numbers seen so far. They never go down, so removing
// a manifest or an action makes no older one count again, and no number is used twice.
type Marks struct {
	// FirstIndex is the Raft index of the stack's first revision. An older
	// action was meant for an earlier stack of the same name.
	FirstIndex uint64 `json:"firstIndex,omitempty"`
	// TargetIndex is the Raft index of the newest revision that was ever the target.
	TargetIndex uint64 `json:"targetIndex,omitempty"`
	// ActionIndex is the Raft index of the newest action that has a verdict.
	ActionIndex uint64 `json:"actionIndex,omitempty"`
	// Revision is the highest revision number given out.
	Revision int `json:"revision,omitempty"`
	// Trial is the highest number given to a canary or a check.
	Trial int `json:"trial,omitempty"`
}

// Instant is a reading of a stack's Clock, in milliseconds. Zero means unset.
type Instant int64

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration {
	return time.Duration(i-earlier) * time.Millisecond
}

// Add returns the instant d after i.
func (i Instant) Add(d time.Duration) Instant {
	return i + Instant(d.Milliseconds())
}

// Clock is a stopwatch that the controllers pass to each other, so that no
// soak or deadline compares two hosts' clocks. Time between one keeper's last
// write and the next keeper's first is not counted.
type Clock struct {
	// Keeper is the controller, and its term, that last wrote the clock. The stopwatch
	// showed Reading when that controller's own clock showed At.
	Keeper  string           `json:"keeper,omitempty"`
	At      metav1.MicroTime `json:"at,omitzero"`
	Reading Instant          `json:"reading,omitempty"`
}

// Read returns the clock as the controller called reader sees it at its own time now.
func (c Clock) Read(reader string, now time.Time) Instant {
	reading := max(c.Reading, 1)
	if c.Keeper != reader || c.At.IsZero() {
		return reading
	}
	return reading.Add(max(now.Sub(c.At.Time), 0))
}

// RevisionStatus is how one revision fared.
type RevisionStatus struct {
	Number int `json:"number"`
	// ID and Name are those of the manifest's config.
	ID    string `json:"id"`
	Name  string `json:"name"`
	Index uint64 `json:"index"`

	Phase   Phase  `json:"phase"`
	Message string `json:"message,omitempty"`
	// Cause is set from the moment that the revision starts to fail.
	Cause    string `json:"cause,omitempty"`
	WasReady bool   `json:"wasReady,omitempty"`
	// Refused is set if it failed before it had tried anything.
	Refused bool `json:"refused,omitempty"`

	// Now is set if its last rollout had no soak, steps, bake or approval.
	Now bool `json:"now,omitempty"`
	// Record is empty if the revision never started.
	Record RecordKey `json:"record,omitempty"`
}

// RolloutStatus is the rollout in flight. Each service's part is in its ServiceStatus.
type RolloutStatus struct {
	Revision int `json:"revision"`
	// Digest sums up the Record that the changes were worked out from. It is
	// empty until they have been.
	Digest string `json:"digest,omitempty"`
	// Retry is set when a person asked for a Failed revision again.
	Retry bool `json:"retry,omitempty"`
	// Wave is the one under way, counted from 1, out of Waves.
	Wave  int     `json:"wave,omitempty"`
	Waves int     `json:"waves,omitempty"`
	Since Instant `json:"since,omitempty"`
	// Lacking is the time since which a network, a config or a secret that it needs has been missing.
	Lacking Instant `json:"lacking,omitempty"`
	// Failure is set once the rollout has failed and is putting services back.
	Failure string `json:"failure,omitempty"`
}

// DeletionStatus is a delete under way.
type DeletionStatus struct {
	// Index is the Raft index of the action. Newer revisions wait, and survive.
	Index uint64 `json:"index"`
	// Notes name what had to be left behind.
	Notes []string `json:"notes,omitempty"`
}

// RestartStatus is a restart under way. It takes one service at a time.
type RestartStatus struct {
	// Action is the ID of the action's config.
	Action string `json:"action"`
	// Services are in the order of their turns. The first Done of them have had theirs.
	Services []string `json:"services"`
	Done     int      `json:"done,omitempty"`
	// Left says which services were left out, and why.
	Left string `json:"left,omitempty"`
}

// Verdict is the result of one action. ID is that of the action's config.
// Phase is empty for a rollback whose new revision is yet to be made.
type Verdict struct {
	ID      string `json:"id"`
	Phase   Phase  `json:"phase"`
	Message string `json:"message"`
	// Revision is the one that keeps the action's record.
	Revision int `json:"revision,omitempty"`
	// Restores is the revision that a rollback copies. Now and ImagesOnly are as in its request.
	Restores   int  `json:"restores,omitempty"`
	Now        bool `json:"now,omitempty"`
	ImagesOnly bool `json:"imagesOnly,omitempty"`
}

// Notification is one message for the webhook.
type Notification struct {
	// ID is the same at each delivery, so that a receiver can drop repeats.
	ID       string      `json:"id"`
	Event    Event       `json:"event"`
	Stack    string      `json:"stack"`
	Revision int         `json:"revision,omitempty"`
	Message  string      `json:"message"`
	Time     metav1.Time `json:"time"`
	// Source is set, and Stack is empty, for an event of a Source.
	Source string `json:"source,omitempty"`
	// Commit is the Source's or the revision's. Author and Note are the revision's, and Action the last on it.
	Commit string        `json:"commit,omitempty"`
	Author string        `json:"author,omitempty"`
	Note   string        `json:"note,omitempty"`
	Action *ActionRecord `json:"action,omitempty"`
}

// Event is the occasion of a Notification.
type Event string

// The events.
const (
	EventReady             Event = "Ready"
	EventFailed            Event = "Failed"
	EventAwaitingPromotion Event = "AwaitingPromotion"
	EventDrift             Event = "Drift"
	EventSourceFailed      Event = "SourceFailed"
	EventSourceRecovered   Event = "SourceRecovered"
)
