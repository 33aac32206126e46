package snapshot

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Index is a snapshot with the lookups that a plan makes for each service worked out once.
type Index struct {
	*Stack
	// IDs maps the names in a spec to what the engine wants.
	IDs spec.IDs
	// Siblings are by the name of their stable service, each list sorted by name.
	Siblings map[string][]*observed.Service

	stable      map[string]*observed.Service
	byLowerName map[string]*observed.Service
}

// NewIndex indexes a snapshot, which must not change afterwards.
func NewIndex(s *Stack) *Index {
	x := &Index{
		Stack: s, IDs: s.ids(), Siblings: map[string][]*observed.Service{},
		stable:      make(map[string]*observed.Service, len(s.Services)),
		byLowerName: make(map[string]*observed.Service, len(s.Services)),
	}
	for _, fullName := range slices.Sorted(maps.Keys(s.Services)) {
		live := s.Services[fullName]
		x.byLowerName[strings.ToLower(fullName)] = live
		if id, ok := sibling.Of(live.Spec); ok && id.Stack == s.Name {
			x.Siblings[id.Service] = append(x.Siblings[id.Service], live)
		}
		name, hasPrefix := strings.CutPrefix(fullName, spec.FullName(s.Name, ""))
		labels := live.Spec.Labels
		if hasPrefix && labels[v1alpha1.LabelNamespace] == s.Name && labels[v1alpha1.LabelRole] == "" {
			x.stable[name] = live
		}
	}
	return x
}

// Live finds a stable service by its name in the Compose file. It returns nil
// if the name belongs to a sibling, or to a service of another stack or of none.
func (x *Index) Live(name string) *observed.Service { return x.stable[name] }

// LiveNames lists the stack's stable services, whether or not we deployed them, sorted.
func (x *Index) LiveNames() []string { return slices.Sorted(maps.Keys(x.stable)) }

// AllLive is LiveNames in no order.
func (x *Index) AllLive() iter.Seq[string] { return maps.Keys(x.stable) }

// HolderOfName finds the service, of any owner, that Swarm would take to have a full name. Swarm ignores case.
func (x *Index) HolderOfName(fullName string) *observed.Service {
	return x.byLowerName[strings.ToLower(fullName)]
}

// NetworkName returns "" for an ID that the snapshot does not have.
func (x *Index) NetworkName(id string) string {
	for name, network := range x.Networks {
		if network.ID == id {
			return name
		}
	}
	return ""
}
