package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// replica is a Members with its own line to the swarm.
type replica struct {
	*Members
	line *line
	// frozen stops both its beats and its looks.
	frozen bool
}

// line can lose label writes, and answer lists from the past.
type line struct {
	engine.Engine
	mute bool
	past *model.Swarm
}

func (l *line) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	if l.mute {
		return engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
	}
	return l.Engine.LabelConfig(ctx, config, labels)
}

func (l *line) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	if l.past != nil {
		return l.past.Configs(ctx, filter)
	}
	return l.Engine.Configs(ctx, filter)
}

type group struct {
	*model.Swarm
	replicas []*replica
}

func newGroup() (g *group, a, b *replica) {
	g = &group{Swarm: model.New(model.Options{})}
	a, b = g.join("a"), g.join("b")
	g.pass(BeatInterval)
	return g, a, b
}

func (g *group) join(id string) *replica {
	l := &line{Engine: g.Swarm}
	r := &replica{Members: NewMembers(l, g.Swarm, Controller{ID: id, Version: "v1", Node: "n1"}), line: l}
	g.replicas = append(g.replicas, r)
	_ = r.Beat(context.Background())
	return r
}

// pass lets each replica look every second, and beat when that is due.
func (g *group) pass(d time.Duration) {
	for range d / time.Second {
		g.Advance(time.Second)
		for _, r := range g.replicas {
			if r.frozen {
				continue
			}
			if g.Since(model.Epoch)%BeatInterval == 0 {
				_ = r.Beat(context.Background())
			}
			_, _ = r.Observe(context.Background())
		}
	}
}

func wantLive(t *testing.T, r *replica, want ...string) {
	t.Helper()
	if got := r.Live(); !slices.Equal(got, want) {
		t.Fatalf("%s counts %v as live, want %v", r.self.ID, got, want)
	}
}

func TestAStillHeartbeatIsDeath(t *testing.T) {
	g, a, b := newGroup()
	b.frozen = true
	g.pass(DeadAfter)
	wantLive(t, a, "a", "b")
	g.pass(2 * time.Second)
	wantLive(t, a, "a")
	listed, err := Controllers(t.Context(), g)
	if err != nil || len(listed) != 1 || listed[0].Version != "v1" || listed[0].Node != "n1" {
		t.Fatalf("controllers = %+v, %v, want a alone", listed, err)
	}

	if changed, err := b.Observe(t.Context()); !changed || err != nil || b.Healthy() {
		t.Fatalf("on waking, changed = %t, err = %v, healthy = %t", changed, err, b.Healthy())
	}
	wantLive(t, b, "a")
	b.frozen = false
	g.pass(2 * BeatInterval)
	wantLive(t, a, "a", "b")
}

func TestOnlyAWritingObserverJudges(t *testing.T) {
	for name, fault := range map[string]func(*group, *replica){
		"its writes fail":      func(_ *group, r *replica) { r.line.mute = true },
		"its list is stale":    func(g *group, r *replica) { r.line.past = g.Snapshot() },
		"it is frozen as well": func(_ *group, r *replica) { r.frozen = true },
	} {
		t.Run(name, func(t *testing.T) {
			g, a, b := newGroup()
			b.frozen = true
			fault(g, a)
			g.pass(time.Minute)
			a.frozen, a.line.mute, a.line.past = false, false, nil
			g.pass(BeatInterval)
			wantLive(t, a, "a", "b")
			g.pass(DeadAfter + time.Second)
			wantLive(t, a, "a")
		})
	}
}

func TestALapseEndsTheTerm(t *testing.T) {
	g, a, _ := newGroup()
	first := a.Term()
	g.pass(time.Minute)
	steady := a.Term()
	a.line.mute = true
	g.pass(DeadAfter - time.Second)
	during := a.Term()
	a.line.mute = false
	g.pass(BeatInterval)
	if got := []string{first, steady, during, a.Term()}; !slices.Equal(got, []string{"a/1", "a/1", "", "a/2"}) {
		t.Errorf("the terms are %q", got)
	}
}

func TestLeave(t *testing.T) {
	g, a, b := newGroup()
	if err := errors.Join(b.Leave(t.Context()), b.Leave(t.Context())); err != nil {
		t.Fatal(err)
	}
	g.pass(time.Second)
	wantLive(t, a, "a")
	if err := b.Beat(t.Context()); !errors.Is(err, errLeft) || b.Healthy() {
		t.Errorf("after leaving, Beat gives %v and healthy = %t", err, b.Healthy())
	}
}

// Whatever the faults, nobody is judged dead while it still believes itself healthy.
func TestAHealthyReplicaIsNeverDead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, _, _ := newGroup()
		g.join("c")
		for range 12 {
			r := g.replicas[rapid.IntRange(0, 2).Draw(t, "replica")]
			fault := rapid.IntRange(0, 3).Draw(t, "fault")
			r.frozen, r.line.mute, r.line.past = fault == 1, fault >= 2, nil
			if fault == 3 {
				r.line.past = g.Snapshot() // A leader that is cut off takes no writes either.
			}
			for range rapid.IntRange(1, 25).Draw(t, "seconds") {
				g.pass(time.Second)
				for _, r := range g.replicas {
					if _, err := g.Config(context.Background(), r.name()); r.Healthy() && err != nil {
						t.Fatalf("%s is healthy, but: %v", r.self.ID, err)
					}
				}
			}
		}
	})
}

func TestOwner(t *testing.T) {
	g, a, _ := newGroup()
	g.join("new")
	for holder, want := range map[string]string{"a": "a", "b": "b", "new": "new", "gone": "", Person: ""} {
		table, _ := Parse(nil).Claim(holder, []string{"web"}, nil)
		got, err := a.Owner(t.Context(), "shop", table.Controllers())
		if want == "" {
			want = a.Assigned("shop")
		}
		if got != want || err != nil {
			t.Errorf("with the lease held by %s, the owner is %q, %v, want %q", holder, got, err, want)
		}
	}
}

func TestStacksAreSpreadAndStayPut(t *testing.T) {
	shares := map[string]int{}
	for i := range 900 {
		stack := fmt.Sprint("stack", i)
		owner := rendezvous(stack, []string{"a", "b", "c"})
		shares[owner]++
		if next := rendezvous(stack, []string{"a", "b"}); owner != "c" && next != owner {
			t.Fatalf("%s moved from %s to %s when c left", stack, owner, next)
		}
	}
	if min(shares["a"], shares["b"], shares["c"]) < 250 {
		t.Errorf("shares = %v, want about 300 each", shares)
	}
}
