package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// A service that takes a volume, a path or a port over from another waits until that one has let
// go; package change sees to that. This file orders the two, and stops a giver that would not let go in time.

// giversOf lists, for each of the changed services that takes something over, those that it takes it from.
func (s state) giversOf(changed []string) map[string][]change.Holder {
	givers, stack := map[string][]change.Holder{}, s.stack()
	for _, name := range changed {
		if holders := stack.Service(name).Givers(stack.Target); len(holders) > 0 {
			givers[name] = holders
		}
	}
	return givers
}

// whyNoHandover says why the rollout must not begin, if some giver could not let go.
func (o outline) whyNoHandover(givers map[string][]change.Holder) string {
	for _, taker := range slices.Sorted(maps.Keys(givers)) {
		for _, giver := range givers[taker] {
			if why := cmp.Or(giver.WhyItKeeps(), o.whyUpdateKeeps(giver)); why != "" {
				return store.ServiceFailure(taker, why)
			}
		}
	}
	return ""
}

func (o outline) whyUpdateKeeps(giver change.Holder) string {
	if giver.Want() == nil || giver.Live == nil {
		return ""
	}
	has := giver.Name + " has " + text.List(giver.What.Strings())
	paused := giver.Live.OnPausedNodes()
	switch {
	case o.intents[giver.Name].Change == nil:
		return has + ", which the manifest does not give it, and this revision does not change it"
	case len(paused) > 0:
		return has + ", and Swarm will not update its task on the paused node " + paused[0].Node.Name +
			"; activate or drain that node first"
	default:
		return ""
	}
}

// handoverPairs has each taker with each giver that lets go by an update of its own.
func handoverPairs(givers map[string][]change.Holder) (pairs [][2]string) {
	for _, taker := range slices.Sorted(maps.Keys(givers)) {
		for _, giver := range givers[taker] {
			if giver.Want() != nil {
				pairs = append(pairs, [2]string{taker, giver.Name})
			}
		}
	}
	return pairs
}

// noteHandovers tells each taker's change what it takes. The waves must have been numbered.
func (o outline) noteHandovers(s state, givers map[string][]change.Holder) {
	sameWave := func(taker string) (names []string) {
		for _, giver := range givers[taker] {
			if own := o.intents[giver.Name].Change; own != nil && own.Wave == o.intents[taker].Change.Wave {
				names = append(names, giver.Name)
			}
		}
		return names
	}
	for name, holders := range givers {
		taker, giverGoesFirst := o.intents[name].Change, false
		for _, giver := range holders {
			own := o.intents[giver.Name].Change
			// A one-shot runs ahead of its wave's updates.
			stops := own == nil || own.Wave > taker.Wave ||
				(own.Wave == taker.Wave && (taker.Kind == v1alpha1.ChangeRun || reaches(giver.Name, name, sameWave)))
			giverGoesFirst = giverGoesFirst || (own != nil && own.Wave < taker.Wave)
			taker.Takes = append(taker.Takes,
				v1alpha1.Handover{From: giver.Name, What: giver.What.Strings(), Stops: stops})
		}
		s.service(name).ChooseForTaker(taker, holders, giverGoesFirst)
	}
}

// goesFirst reports whether a service is created or run ahead of its wave's updates. One that
// waits for a giver's update is not, as that comes only after the trials.
func (s state) goesFirst(service change.Input) bool {
	switch service.Kind() {
	case v1alpha1.ChangeRun:
		return true
	case v1alpha1.ChangeCreate:
		return !slices.ContainsFunc(service.Status.Change.Takes, func(h v1alpha1.Handover) bool {
			giver := s.service(h.From)
			return isOnItsWay(giver) && giver.Status.Change.Wave == service.Status.Change.Wave
		})
	default:
		return false
	}
}

// takersToTestEarly are those whose image must be tested before its wave, as their giver lets go in an earlier one.
func (s state) takersToTestEarly(changes []string) []string {
	return s.among(changes, func(taker change.Input) bool {
		return taker.Is(change.Waiting, change.InTrial) && !taker.UsesCanary() && !taker.Held &&
			slices.ContainsFunc(taker.Status.Change.Takes, func(h v1alpha1.Handover) bool {
				giver := s.service(h.From)
				return giver.Is(change.Waiting, change.InTrial) && giver.Status.Change.Wave < taker.Status.Change.Wave
			})
	})
}

// clearWay stops the services that those which are to be written would otherwise wait for in vain.
func (p *planner) clearWay(names []string) {
	waitsFor := func(name string) (givers []string) {
		service := p.service(name)
		for _, holder := range service.Holders(service.Destination()) {
			if holder.WaitsForWrite() {
				givers = append(givers, holder.Name)
			}
		}
		return givers
	}
	var inTheWay []string
	for _, name := range p.among(names, func(s change.Input) bool { return s.Destination() != "" }) {
		service := p.service(name)
		for _, giver := range service.Givers(service.Destination()) {
			// Two services that swap a port each wait for the other.
			if giver.MustBeStopped() || (giver.Destination() != "" && reaches(giver.Name, name, waitsFor)) {
				inTheWay = append(inTheWay, giver.Name)
			}
		}
	}
	p.tell(text.Distinct(inTheWay), change.Stop)
}
