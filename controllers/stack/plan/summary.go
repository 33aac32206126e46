package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// maxWarnings keeps the Status, which is one config, within its size.
const maxWarnings = 30

// summarize writes the part of the status that is for people.
func (p *planner) summarize() {
	p.tell(p.names(), change.Summarize)
	if target := p.target(); target != nil {
		target.Message = text.Line(target.Message)
	}
	status := p.status
	phase, message := p.headline()
	status.Phase, status.Message = phase, text.Line(message)
	status.Warnings = p.allWarnings(p.warnings)
	status.Outbox = slices.DeleteFunc(status.Outbox, func(n v1alpha1.Notification) bool {
		return slices.Contains(p.in.Delivered, n.ID)
	})
	for _, condition := range p.conditions() {
		condition.LastTransitionTime = metav1.NewTime(p.in.Now).Rfc3339Copy()
		meta.SetStatusCondition(&status.Conditions, condition)
	}
}

// headline is the stack's phase and message.
func (s state) headline() (v1alpha1.Phase, string) {
	target, removing := s.target(), s.where(isRemoving)
	unhealthy := s.where(func(service change.Input) bool { return service.Status.Unhealthy != nil })
	switch {
	case s.status.Deletion != nil:
		message := "removing its networks, configs and secrets"
		if len(removing) > 0 {
			message = "waiting for the tasks of " + text.List(removing) + " to exit"
		}
		return v1alpha1.PhaseDeleting, strings.Join(append([]string{message}, s.status.Deletion.Notes...), "; ")
	case target != nil && target.Phase != v1alpha1.PhaseReady:
		return target.Phase, target.Message
	case s.orphaned():
		return v1alpha1.PhaseOrphaned, "the manifest in force was removed, and the services are left as they are; " +
			"apply a manifest, or run " + s.command(v1alpha1.VerbDelete)
	case target == nil && len(s.status.Revisions) > 0:
		newest := s.status.Revisions[len(s.status.Revisions)-1]
		return newest.Phase, newest.Message
	case target == nil:
		return v1alpha1.PhaseOrphaned, "the stack has no manifest; apply one, or run " + s.command(v1alpha1.VerbDelete)
	case len(unhealthy) > 0:
		first := unhealthy[0]
		return v1alpha1.PhaseDegraded, fmt.Sprintf("%s: %s; see `docker service ps --no-trunc %s`",
			text.List(unhealthy), s.status.Services[first].Unhealthy.Message, spec.FullName(s.snap.Name, first))
	case s.restarting() != "":
		return v1alpha1.PhaseReady, fmt.Sprintf("revision %d is in force; restarting %s", target.Number, s.restarting())
	case len(removing) > 0:
		return v1alpha1.PhaseReady, fmt.Sprintf("revision %d is in force; pruning %s",
			target.Number, text.List(removing))
	default:
		return v1alpha1.PhaseReady, fmt.Sprintf("revision %d is in force", target.Number)
	}
}

// allWarnings puts what is happening now, such as those of this pass, ahead of what the manifest always says.
func (s state) allWarnings(ofThisPass []string) []string {
	var warnings []string
	if n := len(s.status.Revisions); n > 0 && s.status.Phase != v1alpha1.PhaseInvalid {
		if newest := s.status.Revisions[n-1]; newest.Phase == v1alpha1.PhaseInvalid {
			warnings = append(warnings, fmt.Sprintf("revision %d is Invalid, and is ignored: %s",
				newest.Number, newest.Message))
		}
	}
	warnings = append(warnings, ofThisPass...)
	if s.status.Holds(v1alpha1.HoldAll) {
		warnings = append(warnings, "every service is held by a person, until "+s.command(v1alpha1.VerbRelease))
	} else if len(s.status.Held) > 0 {
		warnings = append(warnings, text.List(s.status.Held)+": held by a person, until "+
			s.command(v1alpha1.VerbRelease))
	}
	warnings = append(warnings, s.in.Warnings...)
	if current := cmp.Or(s.targetRecord(), s.record(s.status.Stable)); current != nil && s.status.Deletion == nil {
		warnings = append(warnings, s.recordWarnings(current)...)
	}

	if len(warnings) > maxWarnings {
		more := fmt.Sprintf("and %d more; `stackop plan` shows those of the manifest", len(warnings)-maxWarnings+1)
		warnings = append(warnings[:maxWarnings-1], more)
	}
	for i, warning := range warnings {
		warnings[i] = text.Line(warning)
	}
	return warnings
}

func (s state) recordWarnings(current *spec.Stack) []string {
	warnings := prerequisite.Warnings(s.snap.Stack, current)
	warnings = append(warnings, s.volumeWarnings(current)...)
	foreign := slices.DeleteFunc(s.snap.LiveNames(), func(name string) bool {
		return s.status.Services[name] != nil || current.Service(name) != nil
	})
	if len(foreign) > 0 {
		warnings = append(warnings, text.List(foreign)+": in the stack's namespace but never in its manifest, "+
			"so not ours to change or remove")
	}
	return append(warnings, current.Warnings...)
}
