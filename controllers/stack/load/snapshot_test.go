package load

import (
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/fixture"
	"github.com/stackop/stackop/test/model"
)

// bench is a loader whose cache hears of nothing after sync.
type bench struct {
	*model.Swarm
	t     *testing.T
	cache *cache.Cache
}

func (b bench) must(id string, err error) string {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
	return id
}

func (b bench) sync() {
	_, err := b.cache.Sync(b.t.Context())
	b.must("", err)
}

func (b bench) config(name, data string, labels map[string]string) string {
	config := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: []byte(data)}
	return b.must(b.CreateConfig(b.t.Context(), config))
}

func (b bench) manifest(name, stack string) string {
	return b.config(name, "services: {}", map[string]string{v1alpha1.LabelStack: stack})
}

func (b bench) action() string {
	return b.config("action", string(manifest.EncodeAction(v1alpha1.ActionSpec{Stack: "shop", Verb: v1alpha1.VerbDelete})), nil)
}

// status stores a Status that the cache hears of at once, and of nothing else.
func (b bench) status(stack string, status v1alpha1.StackStatus) {
	labels, err := store.StatusLabels(stack, &status)
	b.must("", err)
	b.cache.ConfigChanged(b.config(store.StatusName(stack), "\n", labels), store.StatusName(stack), Group(stack))
}

func (b bench) service(s swarm.ServiceSpec) string {
	return b.must(b.CreateService(b.t.Context(), s, ""))
}

func contents(s *snapshot.Stack) []string {
	var names []string
	for _, revision := range s.Revisions {
		names = append(names, revision.Spec.Name)
	}
	for _, action := range s.Actions {
		names = append(names, action.Spec.Name)
	}
	for name := range s.Services {
		names = append(names, name)
	}
	if s.NameTakenBy != "" {
		names = append(names, "name taken by "+s.NameTakenBy)
	}
	return append(names, s.Unreadable...)
}

func TestSnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(bench)
		want    []string
	}{
		"requests in Raft order, and no other stack's": {func(b bench) {
			b.manifest("z", "shop")
			b.manifest("other", "shop_eu")
			b.manifest("a", "shop")
			b.action()
			b.sync()
		}, []string{"z", "a", "action"}},
		"a manifest that a service mounts is that service's file": {func(b bench) {
			web := fixture.Service("web", "app:1").Spec
			web.TaskTemplate.ContainerSpec.Configs = []*swarm.ConfigReference{{
				ConfigID: b.manifest("example", "shop"), ConfigName: "example", File: &swarm.ConfigReferenceFileTarget{Name: "/e"},
			}}
			b.sync()
			b.service(web)
		}, []string{spec.FullName("shop", "web")}},
		"a manifest that the Status names is fetched": {func(b bench) {
			b.status("shop", v1alpha1.StackStatus{Revisions: []v1alpha1.RevisionStatus{{Number: 1, ID: b.manifest("late", "shop")}}})
		}, []string{"late"}},
		"an action that the Status has answered is fetched": {func(b bench) {
			b.status("shop", v1alpha1.StackStatus{Verdicts: []v1alpha1.Verdict{{ID: b.action()}}})
		}, []string{"action"}},
		"and so it is during a delete": {func(b bench) {
			b.status("shop", v1alpha1.StackStatus{Verdicts: []v1alpha1.Verdict{{ID: b.action()}}, Deletion: &v1alpha1.DeletionStatus{}})
		}, []string{"action"}},
		"a deleted stack is not rebuilt from the cache": {func(b bench) {
			id := b.manifest("old", "shop")
			config, err := b.Config(b.t.Context(), id)
			b.must("", err)
			b.must("", b.LabelConfig(b.t.Context(), config, store.RevisionOf(config).Labels("shop", v1alpha1.RevisionStatus{Number: 1})))
			b.sync()
			b.must("", b.RemoveConfig(b.t.Context(), id))
		}, nil},
		"a name that differs from another stack's only in case": {func(b bench) {
			b.status("Shop", v1alpha1.StackStatus{})
		}, []string{"name taken by Shop"}},
		"a newer format": {func(b bench) {
			b.config("new", "x", map[string]string{v1alpha1.LabelKind: "Later", v1alpha1.LabelStack: "shop", v1alpha1.LabelFormat: "99"})
			b.sync()
		}, []string{"new is in format 99, from a newer stackop"}},
	} {
		t.Run(name, func(t *testing.T) {
			swarm := model.New(model.Options{})
			b := bench{swarm, t, cache.New(swarm, swarm, logr.Discard())}
			b.cache.AddIndex(Index)
			c.arrange(b)
			snap, err := New(Options{Engine: swarm, Cache: b.cache, Clock: swarm}).Snapshot(t.Context(), "shop")
			b.must("", err)
			if got := contents(snap); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
