package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// whyPortTaken names a service beside which the engine would refuse one of the ports, or one of the canary's.
// The stack's own services hand a port over to each other, and its earlier canaries go.
func (s state) whyPortTaken(p planned) string {
	isSibling := func(name string) bool {
		live := s.snap.Services[name]
		return live != nil && live.Spec.Labels[v1alpha1.LabelSiblingOf] != "" &&
			live.Spec.Labels[v1alpha1.LabelStack] == s.snap.Name
	}
	why := s.whyPortOfTaken(p.next, func(rival string) bool {
		// The survey is newer than the snapshot, and may have a service whose create has landed since.
		named := strings.HasPrefix(rival, spec.FullName(s.snap.Name, ""))
		return isSibling(rival) || (named && s.in.Survey.StackOf(rival) == s.snap.Name)
	})
	if strategy.Named(p.change.Strategy).UsesCanary() {
		if taken := s.whyPortOfTaken(strategy.CanaryShape(p.Want(), p.next), isSibling); taken != "" {
			return cmp.Or(why, "its preview "+taken)
		}
	}
	return why
}

func (s state) whyPortOfTaken(wanted swarm.ServiceSpec, letsGo func(service string) bool) string {
	for _, port := range cmp.Or(wanted.EndpointSpec, &swarm.EndpointSpec{}).Ports {
		for _, rival := range s.in.Survey.Rivals(port) {
			if !letsGo(rival) {
				return fmt.Sprintf("%s is already in use by service %s; publish another, or free it first",
					claim.OfPort(port), rival)
			}
		}
	}
	return ""
}
