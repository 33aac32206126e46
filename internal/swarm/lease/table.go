package lease

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Person is the holder of a lease that someone took with the hold action.
const Person = "person"

const (
	// labelEpoch is the highest epoch given out, so that an entry can be dropped
	// and still come back with a higher one.
	labelEpoch = "stackop.epoch"
	epochWord  = " epoch "
)

// Table is the leases of one stack. It is a value: no method changes it.
type Table struct {
	epoch  uint64
	leases map[string]entry
}

type entry struct {
	holder string
	epoch  uint64
}

// Parse reads the labels of a Leases config. Nil gives the empty table.
func Parse(labels map[string]string) Table {
	t := Table{epoch: number(labels[labelEpoch]), leases: make(map[string]entry, len(labels))}
	for key, value := range labels {
		service, isLease := strings.CutPrefix(key, v1alpha1.LabelLeasePrefix)
		holder, epoch, _ := strings.Cut(value, epochWord)
		if isLease && holder != "" {
			t.leases[service] = entry{holder, number(epoch)}
			t.epoch = max(t.epoch, number(epoch))
		}
	}
	return t
}

// Of reads a Leases config. Nil gives the empty table.
func Of(config *swarm.Config) Table {
	if config == nil {
		return Parse(nil)
	}
	return Parse(config.Spec.Labels)
}

// number reads anything else as 0.
func number(text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0
	}
	return n
}

// Labels returns all labels of the stack's Leases config. A lease reads "HOLDER epoch N".
func (t Table) Labels(stack string) map[string]string {
	labels := store.Stamp(nil, v1alpha1.KindLeases, stack)
	labels[labelEpoch] = strconv.FormatUint(t.epoch, 10)
	for service, lease := range t.leases {
		labels[v1alpha1.LabelLeasePrefix+service] = lease.holder + epochWord + strconv.FormatUint(lease.epoch, 10)
	}
	return labels
}

// Holder returns a controller's ID, Person, or "" if the lease is free.
func (t Table) Holder(service string) string {
	if t.allHeld() {
		return Person
	}
	return t.leases[service].holder
}

func (t Table) allHeld() bool {
	return t.leases[v1alpha1.HoldAll].holder == Person
}

// Controllers returns the IDs of the controllers that hold leases, sorted.
func (t Table) Controllers() []string {
	var ids []string
	for _, lease := range t.leases {
		if lease.holder != Person && !slices.Contains(ids, lease.holder) {
			ids = append(ids, lease.holder)
		}
	}
	slices.Sort(ids)
	return ids
}

// Held returns the services that persons hold, sorted, or v1alpha1.HoldAll alone if they hold all.
func (t Table) Held() []string {
	if t.allHeld() {
		return []string{v1alpha1.HoldAll}
	}
	var services []string
	for service, lease := range t.leases {
		if lease.holder == Person {
			services = append(services, service)
		}
	}
	slices.Sort(services)
	return services
}

// Claim returns the table in which persons hold held, self holds the rest of
// services, and there is no other lease. A lease that changes hands gets a new epoch.
func (t Table) Claim(self string, services, held []string) (claimed Table, changed bool) {
	if slices.Contains(held, v1alpha1.HoldAll) {
		self = Person
	}
	leases := make(map[string]entry, len(services)+len(held))
	give := func(service, holder string) {
		lease := t.leases[service]
		if lease.holder != holder {
			lease = entry{holder, t.epoch + 1}
		}
		leases[service] = lease
	}
	for _, service := range services {
		give(service, self)
	}
	for _, service := range held {
		give(service, Person)
	}
	return t.with(leases)
}

// Release returns the table without the leases of self.
func (t Table) Release(self string) (released Table, changed bool) {
	leases := maps.Clone(t.leases)
	maps.DeleteFunc(leases, func(_ string, lease entry) bool { return lease.holder == self })
	return t.with(leases)
}

func (t Table) with(leases map[string]entry) (Table, bool) {
	if maps.Equal(leases, t.leases) {
		return t, false
	}
	return Table{epoch: t.epoch + 1, leases: leases}, true
}
