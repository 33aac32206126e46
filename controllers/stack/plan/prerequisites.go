package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// lacking is what some services of a record need, and the swarm does not have.
type lacking struct {
	networks []spec.Network
	objects  []spec.Object
}

// absent is asked once for each service that is written, so it is worked out once for each record.
func (p *planner) absent(from *spec.Stack) lacking {
	l, known := p.absences[from]
	if known {
		return l
	}
	for _, network := range from.Networks {
		if _, exists := p.snap.Networks[network.Name]; !exists {
			l.networks = append(l.networks, network)
		}
	}
	for _, object := range from.Objects {
		if _, exists := p.snap.Objects[snapshot.ObjectName{Kind: object.Kind, Name: object.Name}]; !exists {
			l.objects = append(l.objects, object)
		}
	}
	p.absences[from] = l
	return l
}

func (p *planner) lacking(from *spec.Stack, services []string) lacking {
	l := p.absent(from)
	if len(l.networks)+len(l.objects) == 0 {
		return l
	}
	used := map[Ref]bool{}
	for _, name := range services {
		maps.Copy(used, uses(from.Service(name).Spec))
	}
	l.networks = slices.DeleteFunc(slices.Clone(l.networks), func(n spec.Network) bool { return !used[Ref{Network, n.Name}] })
	l.objects = slices.DeleteFunc(slices.Clone(l.objects), func(o spec.Object) bool { return !used[refOf(o)] })
	return l
}

func refOf(object spec.Object) Ref { return Ref{Kind(object.Kind), object.Name} }

func (p *planner) missingExternal(from *spec.Stack, services []string) string {
	l := p.lacking(from, services)
	for _, network := range l.networks {
		if network.External {
			return fmt.Sprintf("external network %s does not exist in the swarm; create it with `docker network create -d overlay %[1]s`", network.Name)
		}
	}
	for _, object := range l.objects {
		if object.Content == "" && object.Inline == nil {
			return fmt.Sprintf("external %s %s does not exist; create it with `docker %[1]s create %[2]s FILE`", object.Kind, object.Name)
		}
	}
	return ""
}

// provide has the networks, configs and secrets of some services created. It
// says what is still missing, and whether waiting cannot help.
func (p *planner) provide(from *spec.Stack, services ...string) (missing string, hopeless bool) {
	if external := p.missingExternal(from, services); external != "" {
		return external, true
	}
	l := p.lacking(from, services)
	for _, network := range l.networks {
		if refusal := p.in.Outcomes.refusal(Network, network.Name); refusal != "" {
			return fmt.Sprintf("network %s could not be created: %s", network.Name, refusal), true
		}
		missing = "network " + network.Name + " does not exist yet" + p.lastError(Ref{Network, network.Name})
		if !slices.ContainsFunc(p.plan.Networks, func(n spec.Network) bool { return n.Name == network.Name }) {
			p.plan.Networks = append(p.plan.Networks, network)
		}
	}
	for _, object := range l.objects {
		if refusal := p.in.Outcomes.refusal(Kind(object.Kind), object.Name); refusal != "" {
			return fmt.Sprintf("%s %s could not be created: %s", object.Kind, object.Name, refusal), true
		}
		missing = fmt.Sprintf("%s %s does not exist", object.Kind, object.Name)
		if object.Inline == nil {
			missing += "; `stackop apply` creates it, and `stackop render` prints the command"
		} else if !slices.ContainsFunc(p.plan.Objects, func(o spec.Object) bool { return refOf(o) == refOf(object) }) {
			p.plan.Objects = append(p.plan.Objects, object)
		}
	}
	return missing, false
}

func (p *planner) lastError(ref Ref) string {
	if text := p.in.Outcomes[ref].Error; text != "" {
		return ": " + text
	}
	return ""
}

// networkWarnings name the settings that an existing network lacks. Swarm cannot update a network.
func (p *planner) networkWarnings(from *spec.Stack) {
	for _, want := range from.Networks {
		live, exists := p.snap.Networks[want.Name]
		options := want.Options
		if exists && !want.External && live.Driver != "" &&
			(live.Attachable != options.Attachable || live.Internal != options.Internal || (options.Driver != "" && live.Driver != options.Driver)) {
			p.warn("network " + want.Name + " exists with another driver, attachable or internal setting, and Swarm cannot change those; give it a new name")
		}
	}
}
