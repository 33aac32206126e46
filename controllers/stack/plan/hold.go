package plan

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/text"
)

func (p *planner) hold(name string) v1alpha1.Verdict {
	switch {
	case name == "":
		p.status.Held = []string{v1alpha1.HoldAll}
		return done("every service is held, until " + p.command(v1alpha1.VerbRelease))
	case !slices.Contains(p.knownServices(), name):
		return p.noSuchService(name)
	case p.status.Holds(name):
		return rejected(name + " is already held")
	default:
		p.status.Held = slices.Sorted(slices.Values(append(p.status.Held, name)))
		return done(name + " is held, until " + p.command(v1alpha1.VerbRelease, "--service", name))
	}
}

func (p *planner) release(name string) v1alpha1.Verdict {
	switch {
	case len(p.status.Held) == 0:
		return rejected("no service is held")
	case name != "" && !p.status.Holds(name):
		return rejected(name + " is not held")
	case name != "" && p.status.Holds(v1alpha1.HoldAll) && !slices.Contains(p.knownServices(), name):
		return p.noSuchService(name)
	}
	p.tell(p.where(func(s change.Input) bool { return s.Held && (name == "" || name == s.Name) }), change.Release)
	if name == "" {
		p.status.Held = nil
		return done("every service is released")
	}
	if p.status.Holds(v1alpha1.HoldAll) {
		p.status.Held = p.servicesOfAWholeHold()
	}
	p.status.Held = slices.DeleteFunc(p.status.Held, func(held string) bool { return held == name })
	return done(name + " is released")
}

// servicesOfAWholeHold has also those that someone has removed by hand, even if the target has no Record to name them.
func (s state) servicesOfAWholeHold() []string {
	names := s.knownServices()
	if s.targetRecord() != nil {
		return names
	}
	for _, record := range s.records {
		for _, service := range record.Stack.Services {
			names = append(names, service.Name)
		}
	}
	return text.Distinct(names)
}
