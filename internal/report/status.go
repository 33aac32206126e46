// Package report makes the documents that describe stacks and the swarm: what
// `-o json` prints, and what a terminal or a web page draws. Their JSON is a
// public contract. The package only reads the swarm, and prints nothing.
package report

import (
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Status is the document of `status`. It is the part of the stored status that
// a person or a script needs, without the controllers' bookkeeping.
type Status struct {
	Stack   string         `json:"stack"`
	Phase   v1alpha1.Phase `json:"phase"`
	Message string         `json:"message"`
	// Stale is set if no controller is live. All but the services' Live parts is then as one last wrote it.
	Stale          bool               `json:"stale"`
	Revision       int                `json:"revision"`
	StableRevision int                `json:"stableRevision"`
	Wave           int                `json:"wave,omitempty"`
	Waves          int                `json:"waves,omitempty"`
	Services       []Service          `json:"services"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	Warnings       []string           `json:"warnings,omitempty"`

	// These are set by AddOrigin. Provenance is the newest revision's.
	store.Provenance
	SourceState sourceapi.StackState `json:"sourceState,omitempty"`
	Followed    []FollowedImage      `json:"followed,omitempty"`
}

// Service is one service of a Status.
type Service struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Live is nil if the engine was not asked.
	*Live
	// Scaled is the count that a person has set in place of the manifest's.
	Scaled *int `json:"scaled,omitempty"`
	// Unhealthy says why the service makes the stack Degraded.
	Unhealthy  string   `json:"unhealthy,omitempty"`
	Drifted    []string `json:"drifted,omitempty"`
	Corrected  []string `json:"corrected,omitempty"`
	Held       bool     `json:"held,omitempty"`
	Removing   bool     `json:"removing,omitempty"`
	Restarting bool     `json:"restarting,omitempty"`
	Change     *Change  `json:"change,omitempty"`
}

// Change is a service's part in the rollout in flight, or in the one that failed.
type Change struct {
	Kind     v1alpha1.ChangeKind `json:"kind"`
	Strategy v1alpha1.Strategy   `json:"strategy,omitempty"`
	Reason   string              `json:"reason,omitempty"`
	Wave     int                 `json:"wave"`
	Stage    v1alpha1.Stage      `json:"stage"`
	Detail   string              `json:"detail,omitempty"`
	Canary   *Canary             `json:"canary,omitempty"`
	Bake     *Bake               `json:"bake,omitempty"`
}

// Bake is the progress of a change's bake.
type Bake struct {
	BakedSeconds int                    `json:"bakedSeconds"`
	BakeSeconds  int                    `json:"bakeSeconds"`
	Checks       []v1alpha1.CheckStatus `json:"checks,omitempty"`
}

// Canary is the progress of a change's canary.
type Canary struct {
	SoakedSeconds int                    `json:"soakedSeconds"`
	SoakSeconds   int                    `json:"soakSeconds"`
	Weight        int                    `json:"weight,omitempty"`
	Checks        []v1alpha1.CheckStatus `json:"checks,omitempty"`
	Awaiting      bool                   `json:"awaiting,omitempty"`
	Failures      int                    `json:"failures,omitempty"`
	LastFailure   string                 `json:"lastFailure,omitempty"`
	// Switched is set once BlueGreen has given the canary all routes. Like Weight it
	// says what the proxy has been asked for, and not where the requests went.
	Switched bool `json:"switched,omitempty"`
	// Preview says how to reach the canary.
	Preview []string `json:"preview,omitempty"`
}

// Task is one task of a service or of its canary.
type Task struct {
	Canary bool            `json:"canary"`
	Image  string          `json:"image"`
	Node   string          `json:"node,omitempty"`
	State  swarm.TaskState `json:"state"`
	Error  string          `json:"error,omitempty"`
}

// StatusOf makes the document. live is from a LiveReader, and may be nil.
func StatusOf(stack string, stored *v1alpha1.StackStatus, live map[string]*Live, now time.Time) Status {
	status := Status{
		Stack: stack, Phase: stored.Phase, Message: stored.Message,
		Revision: stored.Revision, StableRevision: stored.StableRevision,
		Services: []Service{}, Conditions: stored.Conditions, Warnings: stored.Warnings,
	}
	if stored.Rollout != nil {
		status.Wave, status.Waves = stored.Rollout.Wave, stored.Rollout.Waves
	}
	// This assumes that our clock agrees with the controller's, which is good enough for a progress bar.
	clock := stored.Clock.Read(stored.Clock.Keeper, now)
	for _, name := range slices.Sorted(maps.Keys(stored.Services)) {
		own := stored.Services[name]
		service := Service{
			Name: name, Summary: own.Summary, Removing: own.Removal != nil, Held: stored.Holds(name),
			Change: changeOf(own, clock), Live: live[name], Restarting: own.Restart != nil,
		}
		if own.Scale != nil && !own.Scale.Reset {
			service.Scaled = &own.Scale.Replicas
		}
		if own.Unhealthy != nil {
			service.Unhealthy = own.Unhealthy.Message
		}
		if own.Drift != nil {
			service.Drifted, service.Corrected = own.Drift.Fields, own.Drift.Corrected
		}
		status.Services = append(status.Services, service)
	}
	return status
}

// MarkStale says that no controller is live. No condition is then known to hold.
func (s *Status) MarkStale() {
	s.Stale, s.Conditions = true, slices.Clone(s.Conditions)
	for i, c := range s.Conditions {
		s.Conditions[i].Status, s.Conditions[i].Reason = metav1.ConditionUnknown, "Stale"
		s.Conditions[i].Message = "no controller is running; this was last " + string(c.Status) + ": " + c.Message
	}
}

func changeOf(service *v1alpha1.ServiceStatus, clock v1alpha1.Instant) *Change {
	stored := service.Change
	if stored == nil {
		return nil
	}
	change := &Change{
		Kind: stored.Kind, Strategy: stored.Strategy, Reason: stored.Reason,
		Wave: stored.Wave, Stage: stored.Stage, Detail: stored.Detail,
	}
	if bake := service.Bake; bake != nil && stored.Stage == v1alpha1.StageBaking {
		change.Bake = &Bake{Checks: bake.Trial.Checks}
		change.Bake.BakedSeconds, change.Bake.BakeSeconds = soaked(bake.Trial, clock)
	}
	trial := stored.Trial
	usesCanary := stored.Strategy == v1alpha1.StrategyCanary || stored.Strategy == v1alpha1.StrategyBlueGreen
	if trial == nil || !usesCanary {
		return change
	}
	change.Canary = &Canary{
		Weight: trial.Weight, Switched: trial.Switched, Checks: trial.Checks,
		Awaiting: trial.Awaiting, Failures: trial.Failures, LastFailure: trial.LastFailure,
	}
	change.Canary.SoakedSeconds, change.Canary.SoakSeconds = soaked(*trial, clock)
	if stored.Stage == v1alpha1.StageTrial {
		change.Canary.Preview = trial.Preview
	}
	return change
}

func soaked(trial v1alpha1.Trial, clock v1alpha1.Instant) (seconds, of int) {
	soak := time.Duration(trial.SoakMillis) * time.Millisecond
	if trial.Soaking != 0 {
		seconds = int(min(max(clock.Sub(trial.Soaking), 0), soak).Seconds())
	}
	return seconds, int(soak.Seconds())
}

// showsTasks reports whether a service's tasks are worth showing: it is being changed, or failed to be.
func showsTasks(change *v1alpha1.Change) bool {
	return change != nil && slices.Contains([]v1alpha1.Stage{
		v1alpha1.StageTrial, v1alpha1.StageWritten, v1alpha1.StageBaking,
		v1alpha1.StageFailed, v1alpha1.StagePuttingBack,
	}, change.Stage)
}
