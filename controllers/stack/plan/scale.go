package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// takeScaling answers the scale actions that are next in line, while some commit holds every other request up.
// They cannot undo what that has decided.
func (p *planner) takeScaling() {
	if p.status.Deletion != nil || slices.ContainsFunc(p.status.Verdicts, isPendingRollback) {
		return
	}
	manifests := p.snap.Unnumbered()
	for _, action := range slices.DeleteFunc(slices.Clone(p.snap.Actions), p.isAnswered) {
		if action.Request.Verb != v1alpha1.VerbScale || (len(manifests) > 0 && manifests[0].Index <= action.Index) {
			return
		}
		p.answer(action)
	}
}

func (p *planner) scale(action store.Action) v1alpha1.Verdict {
	name, replicas := action.Request.Service, *action.Request.Replicas
	if !slices.Contains(p.knownServices(), name) {
		return p.noSuchService(name)
	}
	service, wanted := p.service(name), p.targetSpecs().Service(name)
	if why := service.WhyNoScale(wanted); why != "" {
		return rejected(name + " cannot be scaled: " + why)
	}
	if p.predatesService(action, service) {
		return p.overtakenByRevision()
	}
	if p.ranAheadOf(action, service) {
		return rejected(name + " runs a revision that is newer than this action; ask again if you still mean it")
	}
	p.tellOne(name, change.ScaleTo(replicas, action.Index, wanted))
	if service.Live == nil || service.Stopped() {
		return done(fmt.Sprintf("%s is not running, and will start with %s", name, text.Count(replicas, "replica")))
	}
	return done(fmt.Sprintf("%s is scaled from %d to %d", name, spec.Replicas(service.Live.Spec), replicas))
}

// predatesService reports whether an action, which was read late, is older than every Record that has the service.
func (s state) predatesService(action store.Action, service change.Input) bool {
	// A rebuilt Status knows only the manifests that had been labelled.
	mayHaveIt := func(r store.Revision) bool { return r.Index < action.Index && r.Status().Number == 0 }
	return action.Index < s.status.Marks.TargetIndex && service.IsNewerThan(action.Index) &&
		!slices.ContainsFunc(s.snap.Revisions, mayHaveIt)
}

// ranAheadOf reports whether a lost Status had given the service a revision that is newer than an action.
func (s state) ranAheadOf(action store.Action, service change.Input) bool {
	from := service.Status.From
	return store.RevisionIndex(from) > max(action.Index, s.status.Marks.TargetIndex) && s.records[from].ID != ""
}

// resetScale is Done even if nothing is scaled, so that a script can end with it.
func (p *planner) resetScale(name string) v1alpha1.Verdict {
	if name != "" && !slices.Contains(p.knownServices(), name) {
		return p.noSuchService(name)
	}
	scaled := p.where(func(s change.Input) bool { return s.IsScaled() && (name == "" || name == s.Name) })
	if held := p.among(scaled, func(s change.Input) bool { return s.Held }); len(held) > 0 {
		return rejected("a person holds " + text.List(held) + "; run " + p.command(v1alpha1.VerbRelease) + " first")
	}
	if len(scaled) == 0 {
		return done("nothing had been scaled, so nothing is reset")
	}
	var counts []string
	for _, name := range scaled {
		counts = append(counts, fmt.Sprintf("%s goes back to %d", name, p.service(name).CountAfterReset()))
	}
	p.tell(scaled, change.ResetScale)
	return done(text.List(counts))
}

// scaled is what a revision's labels must keep for recoverScales.
func (s state) scaled() map[string]v1alpha1.Scale {
	scaled := map[string]v1alpha1.Scale{}
	for name, service := range s.status.Services {
		if scale := service.Scale; scale != nil && !scale.Reset {
			scaled[name] = v1alpha1.Scale{Replicas: scale.Replicas, Replaces: scale.Replaces, Before: scale.Before}
		}
	}
	return scaled
}

// recoverScales keeps a lost Status from turning a person's scaling into drift.
func (p *planner) recoverScales() {
	for _, manifest := range slices.Backward(p.snap.Revisions) {
		scaled := manifest.Scaled()
		for _, name := range slices.Sorted(maps.Keys(scaled)) {
			p.tellOne(name, change.RecoverScale(scaled[name]))
		}
		if len(scaled) > 0 {
			return
		}
	}
}
