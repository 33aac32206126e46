package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/network"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Live records the named services as they run now: to adopt them, or because
// the record that they came from is lost. like says which fields are ours, and
// may be nil.
func Live(snap *snapshot.Stack, names []string, like *spec.Stack) store.Record {
	stack := &spec.Stack{Name: snap.Name, Drift: v1alpha1.DriftReport, HistoryLimit: v1alpha1.DefaultHistoryLimit}
	for _, name := range slices.Sorted(slices.Values(names)) {
		live := snap.Service(name).SpecBeforeStop(nil)
		want := like.Service(name)
		if want == nil {
			want = &spec.Service{Name: name, Spec: spec.Clone(live)}
			// Nothing says which labels we set, and another tool's must not be taken away.
			maps.DeleteFunc(want.Spec.Labels, func(key, _ string) bool {
				return key != v1alpha1.LabelNamespace && key != v1alpha1.LabelImage
			})
			want.Rollout = want.Rollout.WithDefaults()
		}
		stack.Services = append(stack.Services, spec.Adopt(live, want))

		for _, attachment := range spec.Networks(live) {
			found := snap.Networks[attachment.Target]
			isListed := func(n spec.Network) bool { return n.Name == found.Name }
			if found.Labels[v1alpha1.LabelNamespace] == snap.Name && !slices.ContainsFunc(stack.Networks, isListed) {
				stack.Networks = append(stack.Networks, networkOf(found))
			}
		}
		for _, object := range spec.Mounts(live) {
			found := snap.Objects[snapshot.ObjectName{Kind: object.Kind, Name: object.Name}]
			if found.Labels[v1alpha1.LabelNamespace] == snap.Name {
				object.Stock = object.Name
			}
			if !slices.Contains(stack.Objects, object) {
				stack.Objects = append(stack.Objects, object)
			}
		}
	}
	slices.SortFunc(stack.Networks, func(a, b spec.Network) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(stack.Objects, func(a, b spec.Object) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return store.Record{Key: store.LiveKey(Digest(stack)), Stack: stack}
}

// networkOf records one of the stack's networks, so that a delete finds it after the services have gone.
func networkOf(live engine.Network) spec.Network {
	options := maps.Clone(live.Options)
	delete(options, spec.VXLANOption)
	return spec.Network{Name: live.Name, Options: network.CreateOptions{
		Driver: live.Driver, Attachable: live.Attachable, Internal: live.Internal, Labels: live.Labels,
		Options: options,
	}}
}

// Digest sums up what a record asks of its services.
func Digest(stack *spec.Stack) string {
	parts := []string{stack.Name}
	for _, service := range stack.Services {
		parts = append(parts, service.Name, service.SpecHash)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// TrialID names one attempt at proving a service of a record. The hash keeps a
// rebuilt record from inheriting a canary of some other spec.
func TrialID(key v1alpha1.RecordKey, service *spec.Service, serial int) string {
	return fmt.Sprintf("%s/%s/%d", key, ShortTaskHash(service), serial)
}

// ShortTaskHash is enough to tell one service's versions apart, and keeps the Status small.
func ShortTaskHash(service *spec.Service) string {
	return service.TaskHash[max(len(service.TaskHash)-8, 0):]
}

// ParseTrialID returns the record that a trial belongs to, and its serial number. That of a check reads as 0.
func ParseTrialID(id string) (key v1alpha1.RecordKey, serial int) {
	first, _, _ := strings.Cut(id, "/")
	serial, _ = strconv.Atoi(id[strings.LastIndex(id, "/")+1:])
	return v1alpha1.RecordKey(first), serial
}
