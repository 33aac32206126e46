// Package formats keeps a swarm as each stored format left it. Every release
// must read those samples whole, and find nothing in them to write.
//
// A sample is never changed once its format is released. A new format adds one:
//
//	go test ./test/formats -capture
package formats

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

const stack = "sample"

// sample is a swarm that stands still. As an engine it has only the reads: a write panics.
type sample struct {
	engine.Engine `json:"-"`

	// Key is the throwaway key of the lab's controller.
	Key         []byte
	AllConfigs  []swarm.Config
	AllSecrets  []swarm.Secret
	AllServices []swarm.Service
	AllTasks    []swarm.Task
	AllNodes    []swarm.Node
	AllNetworks []engine.Network
}

func matching[T any](all []T, filter engine.Filter, annotations func(T) swarm.Annotations) ([]T, error) {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool {
		a := annotations(item)
		named := len(filter.NamePrefixes) == 0 || slices.ContainsFunc(filter.NamePrefixes, func(prefix string) bool { return strings.HasPrefix(a.Name, prefix) })
		return !named || slices.ContainsFunc(filter.Labels, func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return a.Labels[key] != value
		})
	}), nil
}

func (s sample) Configs(_ context.Context, filter engine.Filter) ([]swarm.Config, error) {
	return matching(s.AllConfigs, filter, func(c swarm.Config) swarm.Annotations { return c.Spec.Annotations })
}

func (s sample) Secrets(_ context.Context, filter engine.Filter) ([]swarm.Secret, error) {
	return matching(s.AllSecrets, filter, func(c swarm.Secret) swarm.Annotations { return c.Spec.Annotations })
}

func (s sample) Config(_ context.Context, idOrName string) (swarm.Config, error) {
	if i := slices.IndexFunc(s.AllConfigs, func(c swarm.Config) bool { return c.ID == idOrName || c.Spec.Name == idOrName }); i >= 0 {
		return s.AllConfigs[i], nil
	}
	return swarm.Config{}, engine.ErrNotFound
}

func (s sample) Services(context.Context, engine.Filter) ([]swarm.Service, error) {
	return s.AllServices, nil
}

func (s sample) Networks(context.Context, engine.Filter) ([]engine.Network, error) {
	return s.AllNetworks, nil
}

func (s sample) Tasks(context.Context, engine.Filter) ([]swarm.Task, error) { return s.AllTasks, nil }
func (s sample) Nodes(context.Context) ([]swarm.Node, error)                { return s.AllNodes, nil }
func (s sample) Info(context.Context) (engine.Info, error) {
	return engine.Info{APIVersion: "1.51"}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func forEachSample(t *testing.T, test func(t *testing.T, s sample, snap *snapshot.Stack)) {
	paths := must(filepath.Glob("testdata/format-*.json"))
	if len(paths) != v1alpha1.Format {
		t.Fatalf("there are %d formats, and samples of %d", v1alpha1.Format, len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var s sample
			if err := json.Unmarshal(must(os.ReadFile(path)), &s); err != nil {
				t.Fatal(err)
			}
			loader := must(load.ForStack(t.Context(), s, stack))
			snap := must(loader.Snapshot(t.Context(), stack))
			if err := loader.Lookup(t.Context(), snap); err != nil || len(snap.Unreadable) > 0 {
				t.Fatal(err, snap.Unreadable)
			}
			test(t, s, snap)
		})
	}
}

func sameJSON(t *testing.T, what string, stored, rewritten []byte) {
	t.Helper()
	var before, after any
	if json.Unmarshal(stored, &before) != nil || json.Unmarshal(rewritten, &after) != nil || !cmp.Equal(before, after) {
		t.Errorf("%s is not read whole:\n%s", what, cmp.Diff(before, after))
	}
}

func TestEveryKindIsReadWhole(t *testing.T) {
	forEachSample(t, func(t *testing.T, s sample, snap *snapshot.Stack) {
		kinds := map[v1alpha1.Kind]bool{}
		for _, config := range s.AllConfigs {
			kind, data := store.Classify(config).Kind, config.Spec.Data
			kinds[kind] = true
			switch kind {
			case v1alpha1.KindStatus:
				sameJSON(t, "the status", []byte(config.Spec.Labels[v1alpha1.LabelState]), must(json.Marshal(snap.State())))
			case v1alpha1.KindRecord:
				if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
					data = must(io.ReadAll(unpacked))
				}
				sameJSON(t, config.Spec.Name, data, must(json.Marshal(must(store.RecordOf(config)).Stack)))
			case v1alpha1.KindLeases:
				if got := lease.Of(&config).Labels(stack); !maps.Equal(got, config.Spec.Labels) {
					t.Errorf("the leases read as %v", got)
				}
			case v1alpha1.KindAction:
				if action := store.ActionOf(config); action.Invalid != "" || !action.Finished() {
					t.Errorf("the action reads as %+v", action)
				}
			default:
			}
		}
		for _, kind := range []v1alpha1.Kind{
			v1alpha1.KindStack, v1alpha1.KindAction, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases,
			v1alpha1.KindController, v1alpha1.KindContent, v1alpha1.KindCredentials, v1alpha1.KindCluster,
		} {
			if !kinds[kind] {
				t.Errorf("no config reads as a %s", kind)
			}
		}
		if len(must(lease.Controllers(t.Context(), s))) == 0 {
			t.Error("no controller is found")
		}
	})
}

// The sample has a canary that awaits promotion, a finished job and a sealed login.
func TestUpgradeWritesToNoService(t *testing.T) {
	forEachSample(t, func(t *testing.T, s sample, snap *snapshot.Stack) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, secrets.KeyTarget), s.Key, 0o600); err != nil {
			t.Fatal(err)
		}
		logins := must(must(secrets.LoadKeyring(dir)).Open([][]byte{snap.Credentials[0].Spec.Data}))
		now := time.Now()
		p := plan.Make(plan.Input{
			Snapshot: snap, Controller: "upgraded", Image: "stackop", Began: now, Now: now,
			Credential: func(image string) string { _, fingerprint := logins.For(image); return fingerprint },
		})
		if len(p.Operations)+len(p.Needs)+len(p.Records)+len(p.Garbage) > 0 || p.Status.Phase != v1alpha1.PhaseAwaitingPromotion {
			t.Errorf("the stack is %s, and the plan is %+v", p.Status.Phase, p)
		}
	})
}

// The manifest in force must still mean the same, down to its hashes.
func TestStoredManifestStillChangesNothing(t *testing.T) {
	forEachSample(t, func(t *testing.T, s sample, snap *snapshot.Stack) {
		inForce, _ := snap.Revision(store.RevisionIndex(snap.State().Stable))
		preview := must(dryrun.Run(t.Context(), s, dryrun.Proposal{Stack: stack, Manifest: inForce.Spec.Data}))
		if !preview.Empty() || preview.Refusal != "" || len(preview.Unchanged) != len(snap.State().Services) {
			t.Errorf("the plan is %+v", preview)
		}
	})
}
