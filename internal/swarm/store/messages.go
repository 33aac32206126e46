package store

import (
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/text"
)

// Format 1 keeps a few facts only inside messages for people. This file is the
// one place that reads a message back, and each reader stands beside its writer.
// The separators are part of the stored format.

const separator = ": "

// ServiceFailure is the RolloutStatus.Failure of a rollout that one service has failed.
func ServiceFailure(service, cause string) string { return service + separator + cause }

// FailedService returns the service that a ServiceFailure names, or "" for any other failure.
func FailedService(failure string) string {
	service, _, found := strings.Cut(failure, separator)
	if !found || strings.Contains(service, " ") {
		return ""
	}
	return service
}

// LeftBehindNote is the entry of DeletionStatus.Notes for an object that the engine would not remove.
func LeftBehindNote(kind, name, reason string) string {
	return kind + " " + name + " is left" + separator + text.Line(reason)
}

// IsLeftBehind reports whether notes has a LeftBehindNote for the object.
func IsLeftBehind(notes []string, kind, name string) bool {
	prefix := LeftBehindNote(kind, name, "")
	return slices.ContainsFunc(notes, func(note string) bool { return strings.HasPrefix(note, prefix) })
}

// Summary is the ServiceStatus.Summary of a service in a state such as "Ready 2/2". detail may be empty.
func Summary(state, detail string) string {
	if detail == "" {
		return text.Line(state)
	}
	return text.Line(state + separator + detail)
}

// SplitSummary returns the two parts of a Summary.
func SplitSummary(summary string) (state, detail string) {
	state, detail, _ = strings.Cut(summary, separator)
	return state, detail
}
