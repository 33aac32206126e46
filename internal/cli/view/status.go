package view

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Status is the document of `status`. It is what a person or a script needs of
// the stored status, whose own format is the controllers' business.
type Status struct {
	Stack          string             `json:"stack"`
	Phase          v1alpha1.Phase     `json:"phase"`
	Message        string             `json:"message"`
	Revision       int                `json:"revision"`
	StableRevision int                `json:"stableRevision"`
	Wave           int                `json:"wave,omitempty"`
	Waves          int                `json:"waves,omitempty"`
	Services       []Service          `json:"services"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	Warnings       []string           `json:"warnings,omitempty"`
}

// Service is one service of a Status.
type Service struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Unhealthy says why the service makes the stack Degraded.
	Unhealthy string   `json:"unhealthy,omitempty"`
	Drifted   []string `json:"drifted,omitempty"`
	Corrected []string `json:"corrected,omitempty"`
	Held      bool     `json:"held,omitempty"`
	Removing  bool     `json:"removing,omitempty"`
	Change    *Change  `json:"change,omitempty"`
	// Tasks are listed only while the service is being changed.
	Tasks []Task `json:"tasks,omitempty"`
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
}

// Canary is how a change's canary fares.
type Canary struct {
	SoakedSeconds int                    `json:"soakedSeconds"`
	SoakSeconds   int                    `json:"soakSeconds"`
	Weight        int                    `json:"weight,omitempty"`
	Checks        []v1alpha1.CheckStatus `json:"checks,omitempty"`
	Awaiting      bool                   `json:"awaiting,omitempty"`
	Failures      int                    `json:"failures,omitempty"`
	LastFailure   string                 `json:"lastFailure,omitempty"`
}

// Task is one task of a service or of its canary.
type Task struct {
	Canary bool            `json:"canary"`
	Image  string          `json:"image"`
	Node   string          `json:"node,omitempty"`
	State  swarm.TaskState `json:"state"`
	Error  string          `json:"error,omitempty"`
}

// StatusOf makes the document. tasks are by the service's name in the Compose file, and may be nil.
func StatusOf(stack string, state *v1alpha1.StackStatus, tasks map[string][]Task, now time.Time) Status {
	status := Status{
		Stack: stack, Phase: state.Phase, Message: state.Message, Revision: state.Revision, StableRevision: state.StableRevision,
		Services: []Service{}, Conditions: state.Conditions, Warnings: state.Warnings,
	}
	if state.Rollout != nil {
		status.Wave, status.Waves = state.Rollout.Wave, state.Rollout.Waves
	}
	// This takes our clock for the controller's, which is good enough to draw a bar by.
	clock := state.Clock.Read(state.Clock.Keeper, now)
	for _, name := range slices.Sorted(maps.Keys(state.Services)) {
		stored := state.Services[name]
		service := Service{
			Name: name, Summary: stored.Summary, Removing: stored.Removal != nil, Change: changeOf(stored.Change, clock), Tasks: tasks[name],
			Held: state.Holds(name),
		}
		if stored.Unhealthy != nil {
			service.Unhealthy = stored.Unhealthy.Message
		}
		if stored.Drift != nil {
			service.Drifted, service.Corrected = stored.Drift.Fields, stored.Drift.Corrected
		}
		status.Services = append(status.Services, service)
	}
	return status
}

func changeOf(stored *v1alpha1.Change, clock v1alpha1.Instant) *Change {
	if stored == nil {
		return nil
	}
	change := &Change{
		Kind: stored.Kind, Strategy: stored.Strategy, Reason: stored.Reason, Wave: stored.Wave, Stage: stored.Stage, Detail: stored.Detail,
	}
	trial := stored.Trial
	if trial == nil || stored.Strategy != v1alpha1.StrategyCanary {
		return change
	}
	soak := time.Duration(trial.SoakMillis) * time.Millisecond
	change.Canary = &Canary{
		SoakSeconds: int(soak.Seconds()), Weight: trial.Weight, Checks: trial.Checks,
		Awaiting: trial.Awaiting, Failures: trial.Failures, LastFailure: trial.LastFailure,
	}
	if trial.Soaking != 0 {
		change.Canary.SoakedSeconds = int(min(max(clock.Sub(trial.Soaking), 0), soak).Seconds())
	}
	return change
}

// Active reports whether a service's tasks are worth showing: it is being changed, or failed to be.
func Active(change *v1alpha1.Change) bool {
	return change != nil && slices.Contains([]v1alpha1.Stage{
		v1alpha1.StageTrial, v1alpha1.StageWritten, v1alpha1.StageFailed, v1alpha1.StagePuttingBack,
	}, change.Stage)
}

// quiet reports whether there is nothing to say of a service but its summary.
func (s Service) quiet() bool {
	return s.Change == nil && !s.Removing && !s.Held && s.Unhealthy == "" && len(s.Drifted) == 0
}

// doing splits the summary, such as "Canary, stable 2/2: soaking for 30s", and adds what the change is waiting for.
func (s Service) doing() (state, note string) {
	state, note, _ = strings.Cut(s.Summary, ": ")
	if s.Change == nil || s.Change.Stage == v1alpha1.StageDone {
		return state, note
	}
	word, count, _ := strings.Cut(state, " ")
	detail := s.Change.Detail
	if strings.Contains(note, detail) || strings.EqualFold(word, detail) || detail == count+" tasks up" {
		return state, note
	}
	return state, join("; ", detail, note)
}

// news is the stack's message, unless it only repeats the line of one service.
func (s Status) news() string {
	for _, service := range s.Services {
		if service.Change != nil && s.Message == service.Name+": "+service.Change.Detail {
			return ""
		}
	}
	return s.Message
}
