package cache

import (
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// byLabel groups the configs that have the label "group".
var byLabel = Index{Name: "test", Classify: func(config swarm.Config) (Class, bool) {
	key, found := config.Spec.Labels["group"]
	return Class{Key: key}, found
}}

// bench is a cache on a model swarm, whose events the test passes on when it likes.
type bench struct {
	*Cache
	swarm  *model.Swarm
	t      *testing.T
	events []engine.Event
}

func newBench(t *testing.T) *bench {
	b := &bench{swarm: model.New(model.Options{}), t: t}
	b.Cache = New(b.swarm, b.swarm, logr.Discard())
	b.AddIndex(byLabel)
	t.Cleanup(b.swarm.Listen(func(event engine.Event) { b.events = append(b.events, event) }))
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) create(name, group string) string {
	config := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: map[string]string{}}, Data: []byte("x")}
	if group != "" {
		config.Labels["group"] = group
	}
	id, err := b.swarm.CreateConfig(b.t.Context(), config)
	b.must(err)
	return id
}

func (b *bench) deliver() (keys []string) {
	for _, event := range b.events {
		handled, err := b.Handle(b.t.Context(), event)
		b.must(err)
		keys = append(keys, handled.Group.Key)
	}
	b.events = nil
	return keys
}

func TestEventsAndListsNameTheGroupsThatChanged(t *testing.T) {
	b := newBench(t)
	b.create("a1", "a")
	removed := b.create("b1", "b")
	b.create("theirs", "")
	if keys := b.deliver(); !slices.Equal(keys, []string{"a", "b", ""}) {
		t.Errorf("the events are about %q", keys)
	}
	if theirs, _ := b.PeekConfig("theirs"); theirs.Spec.Data != nil {
		t.Error("someone else's data is kept")
	}

	b.must(b.swarm.RemoveConfig(t.Context(), removed))
	b.create("c1", "c")
	changed, err := b.Sync(t.Context())
	if want := []Group{{"test", "b"}, {"test", "c"}}; err != nil || !slices.Equal(changed, want) {
		t.Errorf("the list changed %v, want %v; error %v", changed, want, err)
	}
}

// A replica that removes a config and creates another of its name hears of the old one afterwards.
func TestLateEventsOfAnOlderConfigDoNotHideItsNamesake(t *testing.T) {
	b := newBench(t)
	old := b.create("leases", "a")
	b.must(b.swarm.RemoveConfig(t.Context(), old))
	current := b.create("leases", "a")
	b.must(b.FetchConfig(t.Context(), "leases"))

	b.events = b.events[:2]
	b.deliver()
	if config, err := b.ConfigNamed(t.Context(), "leases"); err != nil || config == nil || config.ID != current {
		t.Errorf("got %+v, %v", config, err)
	}
}
