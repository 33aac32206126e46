package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// sizeRefusal refuses a target that adds more services than the Status has room for. The room
// is for each service at its largest, so that no rollout or delete finds out half way.
func (s state) sizeRefusal() string {
	target := s.targetRecord()
	listed := make([]string, len(target.Services))
	for i := range target.Services {
		listed[i] = target.Services[i].Name
	}
	if !slices.ContainsFunc(listed, func(name string) bool { return s.status.Services[name] == nil }) {
		return ""
	}
	unlisted := slices.DeleteFunc(s.names(), func(name string) bool { return target.Service(name) != nil })
	room := store.RoomFor(listed, unlisted)
	if room <= store.MaxLabelBytes {
		return ""
	}
	return fmt.Sprintf("the status of its %d services, and of %d that are left from earlier revisions, "+
		"could take %d bytes, and a config holds %d; prune the old ones first, or split the stack",
		len(listed), len(unlisted), room, store.MaxLabelBytes)
}

// recordSizeRefusal tells a preview what the controllers would find out by storing the target's Record.
func (s state) recordSizeRefusal() string {
	if _, err := s.records[s.target().Record].Config(); err != nil {
		return "its Record could not be stored: " + err.Error()
	}
	return ""
}

// shortenMessages cuts the services' messages, no more than it must, until the status can be stored.
// It is the one change that is made to a service's status outside package change, and decides nothing.
func shortenMessages(stack string, status *v1alpha1.StackStatus) (shortened bool) {
	for _, length := range []int{200, 60, 0} {
		if _, err := store.StatusLabels(stack, status); !errors.Is(err, store.ErrTooLarge) {
			break
		}
		shortened = true
		for _, service := range status.Services {
			state, detail := store.SplitSummary(service.Summary)
			service.Summary = store.Summary(state, shorten(detail, length))
			for _, message := range messagesOf(service) {
				*message = shorten(*message, length)
			}
		}
	}
	return shortened
}

// messagesOf lists the texts of a service's status that tasks, checks or the engine write a part of.
func messagesOf(s *v1alpha1.ServiceStatus) []*string {
	var messages []*string
	if s.Run != nil {
		messages = append(messages, &s.Run.Message)
	}
	if s.Unhealthy != nil {
		messages = append(messages, &s.Unhealthy.Message)
	}
	if s.Drift != nil {
		messages = append(messages, &s.Drift.Undone)
	}
	if s.Bake != nil {
		messages = append(messages, trialMessages(&s.Bake.Trial)...)
	}
	if s.Change == nil {
		return messages
	}
	messages = append(messages, &s.Change.Reason, &s.Change.Detail)
	if s.Change.Trial != nil {
		messages = append(messages, trialMessages(s.Change.Trial)...)
	}
	return messages
}

func trialMessages(trial *v1alpha1.Trial) []*string {
	messages := []*string{&trial.LastFailure}
	for i := range trial.Checks {
		messages = append(messages, &trial.Checks[i].Message)
	}
	return messages
}

// shorten leaves what it has shortened as it is, so that the next plan finds nothing to write.
func shorten(message string, length int) string {
	const more = "..."
	if len(message) <= length+len(more) {
		return message
	}
	return strings.ToValidUTF8(message[:length], "") + more
}
