package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ServiceStatus is what the controllers remember of one service. It is their working
// state. `stackop status -o json` is the view that is meant for people and scripts.
type ServiceStatus struct {
	// Summary is the value of the service's label on the Status: "Ready 4/4".
	Summary string `json:"summary,omitempty"`

	// From is the service's baseline: the Record of the spec that we last wrote to it or
	// adopted for it. Drift is measured against it.
	From RecordKey `json:"from,omitempty"`
	// Back is the Record that the service returns to if the rollout fails. It is empty if there is none.
	Back RecordKey `json:"back,omitempty"`

	// Change is the service's part in the rollout in flight, or in the one that failed.
	Change *Change `json:"change,omitempty"`
	// Write is set from when a write to the service is decided until the service shows it.
	// No revision or action is read meanwhile.
	Write *Write `json:"write,omitempty"`
	// Removal is set from when the service's removal is decided until its tasks have exited.
	Removal *Removal `json:"removal,omitempty"`
	// Watch follows the tasks of the last write until they have converged.
	Watch *Watch `json:"watch,omitempty"`
	// Bake is set from when a version is written until it has passed its bake, or a revision is Ready.
	// So it outlasts a rollout that fails or is superseded.
	Bake *Bake `json:"bake,omitempty"`
	// Evicted is when a task of the stopped service was first seen rejected for its node. Swarm reports
	// such a task as ended before it has exited, so it is given its grace period from then.
	Evicted Instant `json:"evicted,omitempty"`
	// InProxy is set while the service's canary is in a proxy's routes, or may be.
	InProxy bool `json:"inProxy,omitempty"`
	// LeftProxy is when the canary was first seen out of them. It is cleared once proxyDelay has passed.
	LeftProxy Instant `json:"leftProxy,omitempty"`

	// Run is the last run of a one-shot that we started.
	Run *Run `json:"run,omitempty"`
	// Server is set once a service that restarts only on failure has been seen to stay up, so that its exit 0 no
	// longer makes it a one-shot. Up times its tasks until then.
	Server bool   `json:"server,omitempty"`
	Up     Steady `json:"up,omitzero"`
	// Skipped is set for a one-shot that a rollback did not write, as that would have run it.
	// It is the spec hash that the rollback asked for.
	Skipped string `json:"skipped,omitempty"`

	// Scale is a count of replicas that a person has set in place of the manifest's.
	Scale *Scale `json:"scale,omitempty"`
	// LateScale is set while the write of a lower count, which a person has taken back, could still land.
	LateScale *LateScale `json:"lateScale,omitempty"`
	// Restart is set while the service's tasks are replaced with no change.
	Restart *Restart `json:"restart,omitempty"`

	Drift *Drift `json:"drift,omitempty"`
	// Unhealthy is set while a service outside any rollout lacks tasks.
	Unhealthy *Unhealthy `json:"unhealthy,omitempty"`
	// Credential is a keyed fingerprint of the registry credential last written.
	Credential string `json:"credential,omitempty"`
}

// Change is what a revision does to one service, and how far that has come.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Strategy is Canary, BlueGreen or Rolling where an update replaces tasks, and Reason says why.
	Strategy Strategy `json:"strategy,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Wave     int      `json:"wave"`
	Stage    Stage    `json:"stage"`
	// Detail says what the stage is waiting for.
	Detail string `json:"detail,omitempty"`
	Trial  *Trial `json:"trial,omitempty"`

	// Takes lists what the service takes over from others.
	Takes []Handover `json:"takes,omitempty"`
	// StopFirst is set where the nodes have no room for a new task beside an old one.
	StopFirst bool `json:"stopFirst,omitempty"`
	// Blocked is the time since which the write has waited for tasks to exit.
	Blocked Instant `json:"blocked,omitempty"`
}

// Handover is what one service of a stack gives up to another.
type Handover struct {
	// From is the service that gives it up.
	From string `json:"from"`
	// What names each thing, as "volume shop_data", "path /srv/data" or "port 80/tcp".
	What []string `json:"what"`
	// Stops is set if that service is stopped for it. Otherwise its own update lets go.
	Stops bool `json:"stops,omitempty"`
}

// ChangeKind is the sort of thing that a revision does to a service.
type ChangeKind string

// The kinds of change.
const (
	ChangeCreate   ChangeKind = "Create"
	ChangeUpdate   ChangeKind = "Update"
	ChangeRecreate ChangeKind = "Recreate" // removed and created, with the user's consent
	ChangeRun      ChangeKind = "Run"      // a one-shot, which must succeed
	ChangeSchedule ChangeKind = "Schedule" // a one-shot that a cron tool runs
)

// Stage is how far a Change has come.
type Stage string

// The stages.
const (
	StageWaiting     Stage = "Waiting" // for its wave
	StageTrial       Stage = "Trial"   // its canary or its image is being tested
	StageWritten     Stage = "Written" // the write is due, decided or made; Write and Watch tell which
	StageBaking      Stage = "Baking"  // its new tasks are up, and are watched on real traffic
	StageDone        Stage = "Done"
	StageFailed      Stage = "Failed"
	StagePuttingBack Stage = "PuttingBack" // it is returning to its earlier spec
	StagePutBack     Stage = "PutBack"
	StageKept        Stage = "Kept" // it stays on the new version although the rollout failed
)

// Trial is the proof that a change needs before the stable service is written
// to: a canary, or a test that the nodes have an image which no registry offers.
type Trial struct {
	// ID is the LabelTrial of the current attempt's services.
	ID string `json:"id"`
	// Failures counts the attempts that failed, and LastFailure says how the last one did.
	Failures    int    `json:"failures,omitempty"`
	LastFailure string `json:"lastFailure,omitempty"`

	// Waiting is the time since which the trial has waited for the canary or a check. The deadline runs from it.
	Waiting Instant `json:"waiting,omitempty"`
	// Soaking is the time at which the current step's soak began. It lasts SoakMillis.
	Soaking    Instant `json:"soaking,omitempty"`
	SoakMillis int64   `json:"soakMillis,omitempty"`
	// Tasks is a fingerprint of the canary tasks that the soak has been counted for.
	Tasks string `json:"tasks,omitempty"`
	// Suspect is the time at which a check could no longer reach the canary. That is not
	// a failure until Swarm has had time to say whether the canary's node has died.
	Suspect Instant `json:"suspect,omitempty"`

	// Step is the current weighted step, counted from 0, and Weight the share in percent
	// that the canary's labels ask the proxy for.
	Step   int `json:"step,omitempty"`
	Weight int `json:"weight,omitempty"`

	// Switched is set once a BlueGreen canary is to have all the traffic.
	Switched bool `json:"switched,omitempty"`
	// Routed is when the canary was first seen with the labels for its current share. The soak starts proxyDelay later.
	Routed Instant `json:"routed,omitempty"`
	// Preview says how people can reach the canary.
	Preview []string `json:"preview,omitempty"`

	Checks []CheckStatus `json:"checks,omitempty"`

	// Awaiting is set while the canary waits for a person, and Approved once one has promoted it.
	Awaiting bool `json:"awaiting,omitempty"`
	Approved bool `json:"approved,omitempty"`

	// Leaving is set once a canary must leave the proxy, because promotion changes a route.
	Leaving bool `json:"leaving,omitempty"`
}

// Bake is the watch over a stable service's new tasks after promotion.
type Bake struct {
	// TaskHash is the end of the version's.
	TaskHash string `json:"taskHash"`
	// Trial is the progress, as if the stable tasks were a canary and the bake their soak.
	Trial Trial `json:"trial,omitzero"`
	// Ended lists the tasks that had ended before the bake, or were about to.
	Ended []string `json:"ended,omitempty"`
}

// CheckStatus is the state of one check.
type CheckStatus struct {
	Name    string `json:"name"`
	State   Result `json:"state"`
	Message string `json:"message,omitempty"`
}

// Result is the state of a check or of a one-shot's run.
type Result string

// The results.
const (
	ResultPending Result = "Pending"
	ResultPassed  Result = "Passed"
	ResultFailed  Result = "Failed"
)

// Write is a create or an update that has been decided on. Whoever holds the
// lease completes it, which also fences a copy of it that is still on its way.
type Write struct {
	Record   RecordKey `json:"record"`
	SpecHash string    `json:"specHash"`
	// Stop is set for a write that only stops the service's tasks and frees its ports. Record is then its baseline.
	Stop bool `json:"stop,omitempty"`
	// Force is the ForceUpdate that the service must reach, when a one-shot is retried.
	Force uint64 `json:"force,omitempty"`
	// ByContent is set if the service's label had this hash already. Only its spec can then show
	// that the write was made.
	ByContent bool `json:"byContent,omitempty"`
	// PriorRollback identifies Swarm's own last rollback of the service. If a newer one
	// appears, the write was made, and Swarm has undone it, labels and all.
	PriorRollback string `json:"priorRollback,omitempty"`
	// Since is when the write was decided.
	Since Instant `json:"since"`
}

// Removal is a service that is going, by ID.
type Removal struct {
	ID string `json:"id"`
}

// Watch follows a service's tasks after a write.
type Watch struct {
	// NewTasks is set when the write starts tasks, and Replaces when it also stops the old ones.
	NewTasks bool `json:"newTasks,omitempty"`
	Replaces bool `json:"replaces,omitempty"`
	// MaxFailures is how many tasks of a new service may fail before the write has. With 0 it has until the deadline.
	MaxFailures int `json:"maxFailures,omitempty"`
	// Ended lists tasks of the same spec that had ended before the write.
	Ended []string `json:"ended,omitempty"`
	// Most is the highest number of tasks seen up so far, and Progress the time at which
	// that last rose. The deadline runs from Progress.
	Most     int     `json:"most,omitempty"`
	Progress Instant `json:"progress,omitempty"`
	Steady   Steady  `json:"steady,omitzero"`
}

// Steady times how long one set of tasks has stayed up. Tasks is a fingerprint of their IDs.
type Steady struct {
	Tasks string  `json:"tasks,omitempty"`
	Since Instant `json:"since,omitempty"`
}

// Run is one run of a one-shot. It is remembered because Swarm forgets old tasks.
type Run struct {
	State   Result `json:"state"`
	Message string `json:"message,omitempty"`
}

// Scale is the result of a scale action.
type Scale struct {
	Replicas int `json:"replicas"`
	// Replaces lists the counts of the manifests that it takes the place of, with -1 for one
	// that gives none. A revision with any other count ends it.
	Replaces []int `json:"replaces,omitempty"`
	// Before is the count that the service had. A reset returns to it if the manifest gives none.
	Before int `json:"before,omitempty"`
	// Pending is set until the service shows Replicas. With Reset, the Scale ends then.
	Pending bool `json:"pending,omitempty"`
	Reset   bool `json:"reset,omitempty"`
	// Overtook is the count of an earlier scaling whose write may still land.
	Overtook *int `json:"overtook,omitempty"`
}

// LateScale is the lowest count whose write may be on its way, and when it was taken back.
type LateScale struct {
	Replicas int     `json:"replicas"`
	Since    Instant `json:"since,omitempty"`
}

// Restart is how far the restart of one service has come.
type Restart struct {
	// From is the ForceUpdate that the old tasks have. The new ones have the next.
	From uint64 `json:"from,omitempty"`
	// PriorRollback identifies Swarm's own last rollback of the service, as in a Write.
	PriorRollback string `json:"priorRollback,omitempty"`
	// Written is set once the service has shown the write.
	Written bool  `json:"written,omitempty"`
	Watch   Watch `json:"watch"`
	// Failure is set once the restart has failed, while it is being called off.
	Failure string `json:"failure,omitempty"`
}

// Drift is what others changed on a service.
type Drift struct {
	// Fields differ now, and Corrected are those that we last put right.
	Fields    []string `json:"fields,omitempty"`
	Corrected []string `json:"corrected,omitempty"`
	// Corrections counts those made in close succession. The last was at Last.
	Corrections int     `json:"corrections,omitempty"`
	Last        Instant `json:"last,omitempty"`
	// Undone gives the values that the last correction replaced, and Time says when, for
	// people. They are dropped when the next revision comes.
	Undone string      `json:"undone,omitempty"`
	Time   metav1.Time `json:"time,omitzero"`
}

// Unhealthy is why a service makes its stack Degraded.
type Unhealthy struct {
	Message string `json:"message"`
	Steady  Steady `json:"steady,omitzero"`
}
