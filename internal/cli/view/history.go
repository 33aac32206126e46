package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Revision is one entry in the document of `history`.
type Revision struct {
	Revision int            `json:"revision"`
	Config   string         `json:"config"`
	Created  time.Time      `json:"created,omitzero"`
	Phase    v1alpha1.Phase `json:"phase"`
	Message  string         `json:"message"`
	// Cause is why it failed. It stays after the revision is superseded.
	Cause    string `json:"cause,omitempty"`
	WasReady bool   `json:"wasReady"`
	InForce  bool   `json:"inForce"`
	Rollback bool   `json:"rollback"`
	// Changes are from the revision that was then in force. They are nil where
	// that is no longer known, or where the revision never started.
	Changes []ServiceChange `json:"changes,omitzero"`
}

// ServiceChange is what a revision asked of one service. It names fields, and never gives a value but the image.
type ServiceChange struct {
	Service string   `json:"service"`
	Kind    string   `json:"kind"`
	Fields  []string `json:"fields,omitempty"`
	Image   string   `json:"image,omitempty"`
}

// The kinds of ServiceChange.
const (
	added   = "Added"
	changed = "Changed"
	dropped = "Dropped"
)

// HistoryOf lists a stack's revisions, oldest first.
func HistoryOf(snap *snapshot.Stack) []Revision {
	history := []Revision{}
	state := snap.State()
	if state == nil {
		return history
	}
	var inForce *spec.Stack
	// Nothing came before revision 1. Of a later one, what came before may have been collected.
	known := len(state.Revisions) > 0 && state.Revisions[0].Number <= 1
	for _, status := range state.Revisions {
		entry := Revision{
			Revision: status.Number, Config: status.Name, Phase: status.Phase, Message: status.Message, Cause: status.Cause,
			WasReady: status.WasReady, InForce: status.Number == state.StableRevision,
		}
		if manifest, found := snap.Revision(status.Index); found {
			entry.Created, entry.Rollback = manifest.CreatedAt, manifest.Restores() != ""
		}
		record, started := snap.Records[status.Record]
		if started && known {
			entry.Changes = changesBetween(inForce, record)
		}
		if status.WasReady {
			inForce, known = record.Stack, started
		}
		history = append(history, entry)
	}
	return history
}

func changesBetween(before *spec.Stack, after store.Record) []ServiceChange {
	changes := []ServiceChange{}
	for i := range after.Stack.Services {
		service := &after.Stack.Services[i]
		old := before.Service(service.Name)
		if old == nil {
			changes = append(changes, ServiceChange{Service: service.Name, Kind: added, Image: service.Reference()})
		} else if fields := spec.Fields(spec.Changed(old, service)); len(fields) > 0 {
			image := when(old.Reference() != service.Reference(), service.Reference())
			changes = append(changes, ServiceChange{Service: service.Name, Kind: changed, Fields: fields, Image: image})
		}
	}
	if before != nil {
		for _, old := range before.Services {
			if after.Stack.Service(old.Name) == nil {
				changes = append(changes, ServiceChange{Service: old.Name, Kind: dropped})
			}
		}
	}
	return changes
}

// History prints the revisions as a table, and then why some failed.
func (p *Printer) History(history []Revision, now time.Time) {
	rows := [][]string{{"REVISION", "CREATED", "RESULT", "CHANGES"}}
	var failures []string
	for _, r := range history {
		rows = append(rows, []string{numberOrDash(r.Revision), ago(r.Created, now), p.result(r), clean(r.changeSummary())})
		if r.Phase == v1alpha1.PhaseFailed || r.Phase == v1alpha1.PhaseInvalid {
			failures = append(failures, fmt.Sprintf("Revision %d: %s", r.Revision, r.Message))
		} else if r.Cause != "" && !r.WasReady {
			failures = append(failures, fmt.Sprintf("Revision %d: %s", r.Revision, r.Cause))
		}
	}
	p.table(rows)
	if len(failures) > 0 {
		p.line()
	}
	for _, failure := range failures {
		p.Say(failure)
	}
}

func (p *Printer) result(r Revision) string {
	switch {
	case r.InForce:
		return p.phase(r.Phase) + ", in force"
	case r.Phase == v1alpha1.PhaseSuperseded && r.WasReady:
		return p.phase(r.Phase) + ", was Ready"
	case r.Phase == v1alpha1.PhaseSuperseded && r.Cause != "":
		return p.phase(r.Phase) + ", had Failed"
	default:
		return p.phase(r.Phase)
	}
}

func (r Revision) changeSummary() string {
	byKind := map[string][]string{}
	for _, change := range r.Changes {
		text := change.Service
		if change.Kind == changed {
			text += " (" + change.fieldSummary() + ")"
		}
		byKind[change.Kind] = append(byKind[change.Kind], text)
	}
	var parts []string
	for _, kind := range []string{changed, added, dropped} {
		if services := byKind[kind]; len(services) > 0 {
			parts = append(parts, strings.ToLower(kind)+" "+text.List(services))
		}
	}
	summary := join("; ", parts...)
	if r.Changes != nil && summary == "" {
		summary = "no service"
	}
	return join(": ", when(r.Rollback, "rollback"), summary)
}

func (c ServiceChange) fieldSummary() string {
	var fields []string
	for _, field := range c.Fields {
		fields = append(fields, join(" ", field, when(field == "image", c.Image)))
	}
	return text.List(fields)
}
