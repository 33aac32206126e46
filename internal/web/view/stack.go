package view

import (
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/web/feed"
)

// mostCards bounds the services of one wave that are drawn unless all are asked for.
const mostCards = 40

// StackFacts is what has been read of a stack beside its Status.
type StackFacts struct {
	Services   feed.Reading[*snapshot.Index]
	Logs       feed.Reading[[]report.Logs]
	Sources    feed.Reading[[]report.Source]
	Provenance store.Provenance
	Follows    store.FollowState
	// Action is the one that the person has just stored. Its ID is empty if there is none.
	Action store.Action
}

// Stack is the view of one stack.
type Stack struct {
	StackHeader
	Status report.Status
	Notice *Notice
	Action *store.Action
	Logs   feed.Reading[[]report.Logs]
	// Waves are in order. Rest has the services that are in none.
	Waves []Wave
	Rest  Wave
	// HasTasks is false until the engine has been asked for them.
	HasTasks bool
}

// Wave is the services that change together.
type Wave struct {
	Number int
	Badge  Badge
	Cards  []Card
	// More counts the services that are left out.
	More int
}

func (Stack) template() string { return "stack" }

// StackOf draws the document of `status`.
func StackOf(header StackHeader, facts StackFacts, showAll bool) Stack {
	var live map[string]*report.Live
	if facts.Services.Known() {
		live = report.LiveWithTasks(facts.Services.Value, header.State)
	}
	now := time.Now()
	if header.Stale {
		now = header.State.Clock.At.Time // No soak goes on without a controller.
	}
	status := report.StatusOf(header.Stack, header.State, live, now)
	status.Provenance, status.Followed = facts.Provenance, report.FollowedIn(facts.Follows)
	if facts.Sources.Known() {
		status.AddSource(facts.Sources.Value)
	}
	stack := Stack{
		StackHeader: header, Status: status, Notice: noticeOf(header, status), Logs: facts.Logs, HasTasks: live != nil,
	}
	if facts.Action.Request.Stack == header.Stack {
		stack.Action = &facts.Action
	}

	// A rollout that has failed no longer counts its waves, and its services still know theirs.
	byWave := map[int][]report.Service{}
	for _, service := range status.Services {
		number := 0
		if service.Change != nil {
			number = max(service.Change.Wave, 1)
		}
		byWave[number] = append(byWave[number], service)
	}
	for _, number := range slices.Sorted(maps.Keys(byWave)) {
		services := byWave[number]
		wave := Wave{Number: number}
		if number > 0 {
			wave.Badge = waveBadge(services)
		}
		if !showAll && len(services) > mostCards {
			eventfulFirst := func(a, b report.Service) int { return firstIf(isEventful(a), isEventful(b)) }
			slices.SortStableFunc(services, eventfulFirst)
			services, wave.More = services[:mostCards], len(services)-mostCards
		}
		for _, service := range services {
			wave.Cards = append(wave.Cards, cardOf(header, service, facts.Services.Value))
		}
		if number == 0 {
			stack.Rest = wave
		} else {
			stack.Waves = append(stack.Waves, wave)
		}
	}
	return stack
}

func isEventful(s report.Service) bool {
	tone := describe.ServiceTone(s)
	return tone != describe.Good && tone != describe.Idle
}

// waveBadge takes services that all have a change.
func waveBadge(services []report.Service) Badge {
	count := func(stages ...v1alpha1.Stage) (n int) {
		for _, service := range services {
			if slices.Contains(stages, service.Change.Stage) {
				n++
			}
		}
		return n
	}
	switch {
	case count(v1alpha1.StageFailed) > 0:
		return Badge{describe.Bad, "Failed"}
	case count(v1alpha1.StagePuttingBack) > 0:
		return Badge{describe.Busy, "Being put back"}
	case count(v1alpha1.StagePutBack) > 0:
		return Badge{describe.Caution, "Put back"}
	case count(v1alpha1.StageKept) > 0:
		return Badge{describe.Caution, "Kept"}
	case count(v1alpha1.StageDone) == len(services):
		return Badge{describe.Good, "Done"}
	case count(v1alpha1.StageWaiting) == len(services):
		return Badge{describe.Idle, "Waiting"}
	case slices.ContainsFunc(services, awaitsPerson):
		return Badge{describe.Caution, "Waits for a person"}
	default:
		return Badge{describe.Busy, "Under way"}
	}
}

func awaitsPerson(s report.Service) bool {
	return s.Change != nil && s.Change.Canary != nil && s.Change.Canary.Awaiting
}
