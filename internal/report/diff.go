package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Diff is the document of `diff`.
type Diff struct {
	Stack string `json:"stack"`
	From  int    `json:"from"`
	To    int    `json:"to"`
	// Settings are the stack's own, and its networks'.
	Settings      []spec.Difference `json:"settings,omitempty"`
	Services      []ServiceDiff     `json:"services"`
	ConfigChanges []ConfigChange    `json:"configChanges,omitempty"`
	// Stale is set if no controller is live, so that a newer revision may be waiting for its number.
	Stale bool `json:"stale,omitempty"`
}

// ServiceDiff is how one service differs.
type ServiceDiff struct {
	Service     string            `json:"service"`
	Kind        spec.ChangeKind   `json:"kind"`
	Differences []spec.Difference `json:"differences,omitempty"`
}

// DiffOf compares two kept revisions. to may be 0 for the newest valid one.
func DiffOf(ctx context.Context, e engine.Engine, snap *snapshot.Stack, from, to int, showEnv bool) (Diff, error) {
	numbers, sides, err := comparableSpecs(snap, [2]int{from, to})
	if err != nil {
		return Diff{}, err
	}
	before, after, decrypted := sides[0], sides[1], decryptedIn(snap)
	concealed := func(differences []spec.Difference) []spec.Difference {
		if !showEnv {
			differences = withoutEnvironment(differences)
		}
		return withoutDecrypted(differences, decrypted)
	}
	diff := Diff{
		Stack: snap.Name, From: numbers[0], To: numbers[1], Services: []ServiceDiff{},
		Settings: concealed(compareSettings(stackSettings(before), stackSettings(after))),
	}
	for i := range after.Services {
		service := &after.Services[i]
		entry := ServiceDiff{Service: service.Name, Kind: spec.ServiceAdded, Differences: spec.Changed(nil, service)}
		if old := before.Service(service.Name); old != nil {
			entry.Kind, entry.Differences = spec.ServiceChanged, slices.Concat(
				spec.Compare(old.Spec, service.Spec), compareSettings(serviceSettings(old), serviceSettings(service)))
			diff.ConfigChanges = plan.WithConfigSwaps(diff.ConfigChanges, service.Name, old.Spec, service.Spec)
		}
		if entry.Differences = concealed(entry.Differences); len(entry.Differences) > 0 {
			diff.Services = append(diff.Services, entry)
		}
	}
	for _, old := range before.Services {
		if after.Service(old.Name) == nil {
			diff.Services = append(diff.Services, ServiceDiff{Service: old.Name, Kind: spec.ServiceDropped})
		}
	}
	// The compiled manifests hold the content of their inline configs.
	withSides := &snapshot.Stack{Records: map[v1alpha1.RecordKey]store.Record{
		"from": {Stack: before}, "to": {Stack: after},
	}}
	configReader{engine: e, snap: withSides, decrypted: decrypted}.addLines(ctx, diff.ConfigChanges)
	return diff, nil
}

// comparableSpecs are the two Records. If a revision has none, both manifests are
// compiled instead, as a digest on one side would read as a change of every image.
func comparableSpecs(snap *snapshot.Stack, asked [2]int) (numbers [2]int, sides [2]*spec.Stack, err error) {
	var manifests [2]store.Revision
	for i, number := range asked {
		var revision v1alpha1.RevisionStatus
		if revision, manifests[i], err = findRevision(snap, number); err != nil {
			return numbers, sides, err
		}
		if revision.Phase == v1alpha1.PhaseInvalid {
			return numbers, sides,
				fmt.Errorf("revision %d is Invalid, so it cannot be compared: %s", revision.Number, revision.Message)
		}
		numbers[i], sides[i] = revision.Number, snap.Records[revision.Record].Stack
	}
	if sides[0] != nil && sides[1] != nil {
		return numbers, sides, nil
	}
	for i, manifest := range manifests {
		if sides[i], err = load.Compile(manifest.Spec.Data, manifest.Spec.Labels, ""); err != nil {
			return numbers, sides, fmt.Errorf("the manifest of revision %d cannot be read: %w", numbers[i], err)
		}
	}
	return numbers, sides, nil
}
