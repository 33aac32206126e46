package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// The Status is one config, so every list in it has a bound.
const (
	maxWarnings = 30
	maxOutbox   = 20
)

// summarize writes the part of the status that is for people.
func (p *planner) summarize() {
	status, services := p.status, p.services()
	for _, s := range services {
		s.Summary = text.Line(p.describe(s))
		if s.Change != nil {
			s.Change.Detail = text.Line(s.Change.Detail)
		}
		p.oneShotWarnings(s)
	}
	if target := p.target(); target != nil {
		target.Message = text.Line(target.Message)
	}
	phase, message := p.headline(services)
	status.Phase, status.Message = phase, text.Line(message)
	status.Warnings = p.allWarnings()
	status.Outbox = slices.DeleteFunc(status.Outbox, func(n v1alpha1.Notification) bool { return slices.Contains(p.in.Delivered, n.ID) })

	removing := slices.ContainsFunc(services, func(s service) bool { return s.Removal != nil })
	drifted := where(services, func(s service) bool { return s.Drift != nil && len(s.Drift.Fields) > 0 })
	p.condition(v1alpha1.ConditionReady, phase == v1alpha1.PhaseReady, "")
	p.condition(v1alpha1.ConditionReconciling, status.Rollout != nil || status.Deletion != nil || removing, "")
	p.condition(v1alpha1.ConditionStalled, slices.Contains([]v1alpha1.Phase{
		v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseOrphaned, v1alpha1.PhaseAwaitingPromotion,
	}, phase), "")
	p.condition(v1alpha1.ConditionDrifted, len(drifted) > 0, text.List(namesOf(drifted)))
}

func (p *planner) condition(kind string, holds bool, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: string(p.status.Phase), Message: message,
		LastTransitionTime: metav1.NewTime(p.in.Now).Rfc3339Copy(),
	})
}

func (p *planner) headline(services []service) (v1alpha1.Phase, string) {
	target := p.target()
	removing := where(services, func(s service) bool { return s.Removal != nil })
	unhealthy := where(services, func(s service) bool { return s.Unhealthy != nil })
	switch {
	case p.status.Deletion != nil:
		message := "removing its networks, configs and secrets"
		if len(removing) > 0 {
			message = "waiting for the tasks of " + text.List(namesOf(removing)) + " to exit"
		}
		return v1alpha1.PhaseDeleting, strings.Join(append([]string{message}, p.status.Deletion.Notes...), "; ")
	case target != nil && target.Phase != v1alpha1.PhaseReady:
		return target.Phase, target.Message
	case p.orphaned():
		return v1alpha1.PhaseOrphaned, "the manifest in force was removed, and the services are left as they are; " +
			"apply a manifest, or run " + p.command(v1alpha1.VerbDelete)
	case target == nil && len(p.status.Revisions) > 0:
		newest := p.status.Revisions[len(p.status.Revisions)-1]
		return newest.Phase, newest.Message
	case target == nil:
		return v1alpha1.PhaseOrphaned, "the stack has no manifest"
	case len(unhealthy) > 0:
		first := unhealthy[0]
		return v1alpha1.PhaseDegraded, fmt.Sprintf("%s: %s; see `docker service ps --no-trunc %s_%s`",
			text.List(namesOf(unhealthy)), first.Unhealthy.Message, p.snap.Name, first.name)
	case len(removing) > 0:
		return v1alpha1.PhaseReady, fmt.Sprintf("revision %d is in force; pruning %s", target.Number, text.List(namesOf(removing)))
	default:
		return v1alpha1.PhaseReady, fmt.Sprintf("revision %d is in force", target.Number)
	}
}

// describe is a service's line in `docker config inspect`: a word, its tasks, and what is notable.
func (p *planner) describe(s service) string {
	word, detail := p.stateOf(s)
	base := p.base(s)
	switch {
	case s.live == nil || base == nil || base.Cron():
	case rollout.OneShot(base, s.live, s.Run != nil):
		if done := rollout.Done(s.live); s.Run == nil || s.Run.State != v1alpha1.ResultPassed || done.Up > 0 {
			word += " " + done.String()
		}
	case s.hasCanary(), s.at(v1alpha1.StageFailed) && s.Change.Trial != nil:
		word += ", stable " + rollout.HealthOf(s.live).String()
	default:
		word += " " + rollout.HealthOf(s.live).String()
	}
	if s.Drift != nil && len(s.Drift.Fields) > 0 {
		detail = strings.TrimPrefix(detail+"; drifted: "+text.List(s.Drift.Fields), "; ")
	}
	if detail == "" {
		return word
	}
	return word + ": " + detail
}

func (p *planner) stateOf(s service) (word, detail string) {
	base := p.base(s)
	switch {
	case p.status.Holds(s.name):
		return "Held", ""
	case s.Removal != nil:
		return "Removing", ""
	case s.Change != nil && !s.at(v1alpha1.StageDone):
		return describeChange(s)
	case base == nil:
		return "Waiting", ""
	case p.governing(s) == nil && !p.orphaned():
		return "Unlisted", "no longer in the manifest"
	case s.Unhealthy != nil:
		return string(v1alpha1.PhaseDegraded), s.Unhealthy.Message
	case base.Cron():
		return "Scheduled", ""
	case s.runFailed():
		return "Failed", s.Run.Message
	case s.Run != nil && s.Run.State == v1alpha1.ResultPassed:
		return "Complete", ""
	case base.DeclaredOneShot() && s.live != nil && rollout.Outcome(s.live).Failed():
		return "Failed", rollout.Outcome(s.live).Detail
	case base.DeclaredOneShot():
		return "Running", ""
	default:
		return string(v1alpha1.PhaseReady), ""
	}
}

func describeChange(s service) (word, detail string) {
	switch change := s.Change; {
	case s.hasCanary():
		return string(v1alpha1.PhaseCanary), change.Detail
	case change.Stage == v1alpha1.StageTrial:
		return "Testing", change.Detail
	case change.Stage == v1alpha1.StageFailed && change.Trial != nil:
		return "CanaryFailed", change.Detail
	case change.Stage != v1alpha1.StageWritten:
		return string(change.Stage), change.Detail
	case change.Kind == v1alpha1.ChangeRun:
		return "Running", ""
	case change.Kind == v1alpha1.ChangeCreate:
		return "Creating", ""
	case change.Strategy == v1alpha1.StrategyCanary:
		return string(v1alpha1.PhasePromoting), ""
	case change.Strategy == v1alpha1.StrategyRolling:
		return "Rolling", change.Reason
	default:
		return "Updating", ""
	}
}

// allWarnings puts what is happening now ahead of what the manifest always says.
func (p *planner) allWarnings() []string {
	if n := len(p.status.Revisions); n > 0 && p.status.Phase != v1alpha1.PhaseInvalid {
		if newest := p.status.Revisions[n-1]; newest.Phase == v1alpha1.PhaseInvalid {
			p.warnings = slices.Insert(p.warnings, 0, fmt.Sprintf("revision %d is Invalid, and is ignored: %s", newest.Number, newest.Message))
		}
	}
	if p.status.Holds(v1alpha1.HoldAll) {
		p.warn("every service is held by a person, until " + p.command(v1alpha1.VerbRelease))
	} else if len(p.status.Held) > 0 {
		p.warn(text.List(p.status.Held) + ": held by a person, until " + p.command(v1alpha1.VerbRelease))
	}
	p.warnings = append(p.warnings, p.in.Warnings...)
	if current := cmp.Or(p.targetRecord(), p.record(p.status.Stable)); current != nil && p.status.Deletion == nil {
		p.recordWarnings(current)
	}

	warnings := p.warnings
	if len(warnings) > maxWarnings {
		warnings = append(warnings[:maxWarnings-1], fmt.Sprintf("and %d more; `stackop plan` shows those of the manifest", len(warnings)-maxWarnings+1))
	}
	for i, warning := range warnings {
		warnings[i] = text.Line(warning)
	}
	return warnings
}

func (p *planner) recordWarnings(current *spec.Stack) {
	p.networkWarnings(current)
	var strangers []string
	for _, name := range p.liveNames() {
		if p.status.Services[name] == nil && current.Service(name) == nil {
			strangers = append(strangers, name)
		}
	}
	if len(strangers) > 0 {
		p.warn(text.List(strangers) + ": in the stack's namespace but never in its manifest, so not ours to change or remove")
	}
	p.warnings = append(p.warnings, current.Warnings...)
}

// notify queues a message for the webhook. It is stored with the change that
// it tells of, so it survives a takeover. If the receiver is dead, the oldest go.
func (p *planner) notify(event v1alpha1.Event, message string) {
	if !p.in.Notify {
		return
	}
	outbox := append(p.status.Outbox, v1alpha1.Notification{
		ID:    fmt.Sprintf("%s-%d-%d-%d", p.snap.Name, p.status.Marks.TargetIndex, p.now, len(p.status.Outbox)),
		Event: event, Stack: p.snap.Name, Revision: p.status.Revision, Message: text.Line(message),
		Time: metav1.NewTime(p.in.Now).Rfc3339Copy(),
	})
	p.status.Outbox = outbox[max(len(outbox)-maxOutbox, 0):]
}
