//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/lab"
)

func (b bench) store(stack, name, file string) error {
	_, err := b.engine.CreateConfig(b.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: name, Labels: map[string]string{v1alpha1.LabelStack: stack}},
		Data:        []byte(file),
	})
	return err
}

func (b bench) awaitReady(stack string, revision int) {
	lab.Eventually(b.t, stack+" is Ready", func() error {
		config, err := b.engine.Config(b.t.Context(), store.StatusName(stack))
		if err != nil {
			return err
		}
		if status := store.StatusOf(config).State; status.StableRevision != revision {
			return fmt.Errorf("%s: %s", status.Phase, status.Message)
		}
		return nil
	})
}

// first finds when an object was first written in this way after a time.
func (b bench) first(events []heard, after time.Time, action engine.EventAction, name string) time.Time {
	b.t.Helper()
	i := slices.IndexFunc(events, func(e heard) bool { return e.at.After(after) && e.Action == action && e.Name == name })
	if i < 0 {
		b.t.Fatalf("no event says %s %s", action, name)
	}
	return events[i].at
}

// TestReaction times a manifest, from the call that creates it to the event of the service's write.
func TestReaction(t *testing.T) {
	const stack, samples = "quick", 21
	b := start(t)
	events := b.listen()
	var took []time.Duration
	for revision := 1; revision <= samples+1; revision++ {
		b.settle()
		began := time.Now()
		b.must(b.store(stack, fmt.Sprint(stack, revision), compose(3, fmt.Sprint("v", revision))))
		if b.awaitReady(stack, revision); revision > 1 {
			took = append(took, b.first(events(), began, engine.Updated, stack+"_s0").Sub(began))
		}
	}
	t.Logf("from the manifest to the first service write: median %s, slowest %s", median(took).Round(time.Millisecond), slices.Max(took).Round(time.Millisecond))
}

// TestStages times what stackop adds to a real rollout: each stage, less its soak or monitor window.
func TestStages(t *testing.T) {
	const stack, soak, monitor, samples = "staged", 3 * time.Second, 5 * time.Second, 5
	b := start(t)
	events := b.listen()
	file := func(revision int) string {
		return fmt.Sprintf("x-stackop: {rollout: {soak: %s}}\nservices: {web: {image: %q, deploy: {replicas: 2}}}", soak, lab.Probe(tags[revision%len(tags)]))
	}
	// started is when the last of a service's n tasks reported running.
	started := func(service string, n int) (at time.Time) {
		lab.Eventually(t, service+" runs", func() error {
			tasks, err := b.engine.Tasks(t.Context(), engine.Filter{NamePrefixes: []string{service + "."}})
			if tasks = slices.DeleteFunc(tasks, func(task swarm.Task) bool { return !lab.IsRunning(task) }); err != nil || len(tasks) != n {
				return fmt.Errorf("%d tasks run: %w", len(tasks), err)
			}
			at = slices.MaxFunc(tasks, func(x, y swarm.Task) int { return x.Status.Timestamp.Compare(y.Status.Timestamp) }).Status.Timestamp
			return nil
		})
		return at
	}
	b.must(b.store(stack, stack+"1", file(1)))
	b.awaitReady(stack, 1)

	stages := []string{"manifest to canary", "end of the soak to promotion", "end of the monitor window to Ready"}
	took := make([][]time.Duration, len(stages))
	for revision := 2; revision <= samples+1; revision++ {
		// A canary waits for the last one's task to exit, which is Swarm's work.
		lab.Eventually(t, "the last canary has exited", func() error {
			tasks, err := b.engine.Tasks(t.Context(), engine.Filter{NamePrefixes: []string{stack + "_web-canary."}})
			if err == nil && len(tasks) > 0 {
				err = fmt.Errorf("it has %d tasks", len(tasks))
			}
			return err
		})
		began := time.Now()
		b.must(b.store(stack, fmt.Sprint(stack, revision), file(revision)))
		canaryUp := started(stack+"_web-canary", 1)
		b.awaitReady(stack, revision)
		converged := started(stack+"_web", 2).Add(monitor)
		b.settle()
		var ready time.Time
		for _, event := range events() {
			if strings.HasPrefix(event.Name, v1alpha1.StatusNamePrefix) {
				ready = event.at
			}
		}
		took[0] = append(took[0], b.first(events(), began, engine.Created, stack+"_web-canary").Sub(began))
		took[1] = append(took[1], b.first(events(), began, engine.Updated, stack+"_web").Sub(canaryUp.Add(soak)))
		took[2] = append(took[2], ready.Sub(converged))
	}
	for i, stage := range stages {
		t.Logf("%s: median %s, slowest %s", stage, median(took[i]).Round(time.Millisecond), slices.Max(took[i]).Round(time.Millisecond))
	}
}
