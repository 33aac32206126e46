package describe

import (
	"strconv"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Fate is what a revision's phase does not say of it. It may be empty.
func Fate(r report.Revision) string {
	switch {
	case r.InForce:
		return "in force"
	case r.Phase == v1alpha1.PhaseSuperseded && r.WasReady:
		return "was Ready"
	case r.Phase == v1alpha1.PhaseSuperseded && r.Cause != "":
		return "had Failed"
	default:
		return ""
	}
}

// WhyFailed is empty for a revision that did not fail.
func WhyFailed(r report.Revision) string {
	if r.Phase == v1alpha1.PhaseFailed || r.Phase == v1alpha1.PhaseInvalid {
		return r.Message
	}
	return text.When(!r.WasReady, r.Cause)
}

// Action is the command's arguments, without the stack.
func Action(a v1alpha1.ActionSpec) string {
	service := a.Service
	if a.Replicas != nil {
		service += "=" + strconv.Itoa(*a.Replicas)
	}
	// The page names a revision in every action, and these verbs take none.
	ignoresRevision := a.Verb == v1alpha1.VerbScale || a.Verb == v1alpha1.VerbHold || a.Verb == v1alpha1.VerbRelease
	return text.Join(" ", string(a.Verb), text.When(a.Reset, "--reset"), service,
		text.When(a.Revision > 0 && !ignoresRevision, "--revision "+strconv.Itoa(a.Revision)),
		text.When(a.ImagesOnly, "--images-only"), text.When(a.Now, "--now"))
}

// Changes says on one line what a revision did.
func Changes(r report.Revision) string {
	byKind := map[spec.ChangeKind][]string{}
	for _, change := range r.Changes {
		entry := change.Service
		if len(change.Fields) > 0 {
			entry += " (" + fieldSummary(change) + ")"
		}
		byKind[change.Kind] = append(byKind[change.Kind], entry)
	}
	var parts []string
	kinds := []spec.ChangeKind{spec.ServiceChanged, spec.ServiceAdded, spec.ServiceAdopted, spec.ServiceDropped}
	for _, kind := range kinds {
		if services := byKind[kind]; len(services) > 0 {
			parts = append(parts, strings.ToLower(string(kind))+" "+text.List(services))
		}
	}
	summary := text.Join("; ", parts...)
	if r.Changes != nil && summary == "" {
		summary = "no service"
	}
	return text.Join(": ", How(r), summary)
}

// How says what sort of rollback a revision is, and whether it was hurried. It is empty for an ordinary one.
func How(r report.Revision) string {
	return text.Join(" ", text.When(r.Rollback, "rollback"), text.When(r.Restores > 0, "to "+strconv.Itoa(r.Restores)),
		text.When(r.ImagesOnly, "--images-only"), text.When(r.Now, "--now"))
}

func fieldSummary(c spec.Change) string {
	var fields []string
	for _, field := range c.Fields {
		fields = append(fields, text.Join(" ", field, text.When(field == "image", c.Image)))
	}
	return text.List(fields)
}
