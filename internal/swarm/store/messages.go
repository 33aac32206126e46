package store

import (
	"cmp"
	"regexp"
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

// The states in a Summary that only a one-shot has.
const (
	SummaryScheduled = "Scheduled"
	SummaryRunning   = "Running"
	SummaryComplete  = "Complete"
)

// SummaryOfOneShot reports whether a Summary shows that its service is a one-shot.
func SummaryOfOneShot(summary string) bool {
	state, _ := SplitSummary(summary)
	word, _, _ := strings.Cut(state, " ")
	return word == SummaryScheduled || word == SummaryRunning || word == SummaryComplete
}

// SummarySays reports whether a Summary already says what a Change.Detail does, so that a view need not repeat it.
// "Rolling 1/2" says "1/2 tasks up", and "Waiting" says "waiting".
func SummarySays(summary, changeDetail string) bool {
	state, detail := SplitSummary(summary)
	word, tasks, _ := strings.Cut(state, " ")
	return strings.Contains(detail, changeDetail) || strings.EqualFold(word, changeDetail) ||
		changeDetail == tasks+" tasks up"
}

// warningPosition matches the file and line with which tree.Error starts a warning.
var warningPosition = regexp.MustCompile(`^.*?\bline \d+: `)

// WarningWithoutPosition returns an entry of StackStatus.Warnings without its file and line. The rest is the same
// whether the warning was made from a user's file or from the manifest that was stored for it.
func WarningWithoutPosition(warning string) string {
	return warningPosition.ReplaceAllString(warning, "")
}

const lostVolumeNote = "the data in the anonymous volumes of "

// LostVolumesNote is the entry of DeletionStatus.Notes for a service whose volumes go with its tasks.
func LostVolumesNote(service string) string { return lostVolumeNote + service + " goes with its tasks" }

// Deleted is the message of a delete that is done, with these DeletionStatus.Notes.
func Deleted(stack string, notes []string) string {
	volumes := "its named volumes are kept"
	if slices.ContainsFunc(notes, func(note string) bool { return strings.HasPrefix(note, lostVolumeNote) }) {
		volumes = "no named volume was removed"
	}
	return strings.Join(append([]string{"stack " + stack + " is deleted", volumes}, notes...), "; ")
}

// PreviewByHost is the entry of Trial.Preview for a host name.
func PreviewByHost(host string) string { return "host " + host }

// PreviewByPort is the entry for a port, given as "port 80/tcp". node is empty for one of the routing mesh.
func PreviewByPort(port, node string) string { return port + " on " + cmp.Or(node, anyNode) }

const anyNode = "any node"

var previewWay = regexp.MustCompile(`^(?:host ([A-Za-z0-9.-]+)|port (\d+)/tcp on (.+))$`)

// PreviewAddress reads a PreviewByHost, or a PreviewByPort for TCP. All is empty for any other entry.
func PreviewAddress(way string) (host, port, node string) {
	parts := previewWay.FindStringSubmatch(way)
	if parts == nil {
		return "", "", ""
	}
	return parts[1], parts[2], text.When(parts[3] != anyNode, parts[3])
}
