package stack_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// manyServices is a stack of services that have no tasks, and names of 50 characters.
func (w *world) manyServices(initial string, n int) []byte {
	var file strings.Builder
	file.WriteString("services:\n")
	for i := range n {
		fmt.Fprintf(&file, "  %s%049d: {image: 'app:1', deploy: {replicas: 0}}\n", initial, i)
	}
	packed, err := manifest.Pack([]byte(file.String()))
	w.must(err)
	return packed
}

func (w *world) storeData(data []byte) object {
	return w.create(data, map[string]string{v1alpha1.LabelStack: stack})
}

// settles is await for a large stack, whose labels are costly to read at every step.
func (o object) settles(phase v1alpha1.Phase, words ...string) {
	o.w.t.Helper()
	for i := 0; i < 60 && o.label(v1alpha1.LabelPhase) != string(phase); i++ {
		o.w.pass(time.Second)
	}
	if now := o.label(v1alpha1.LabelPhase); now != string(phase) {
		o.w.t.Fatalf("it is %q, want %s: %s", now, phase, o.label(v1alpha1.LabelMessage))
	}
	o.w.says(o.label(v1alpha1.LabelMessage), words...)
}

func TestStackOfThousandsOfServices(t *testing.T) {
	w := newWorld(t)
	w.storeData(w.manyServices("a", 4500)).settles(v1alpha1.PhaseReady)
	if n := len(w.status().Services); n != 4500 {
		t.Errorf("the status has %d services", n)
	}
	w.Writes()

	// There is no room for as many again.
	renamed, numbers := w.manyServices("b", 4500), []string{"its 4500 services", "4500 that are left", "1900000 bytes", "1560000"}
	preview, err := dryrun.Run(t.Context(), w.Swarm, dryrun.Proposal{Stack: stack, Manifest: renamed})
	w.must(err)
	w.says(preview.Refusal, numbers...)
	w.storeData(renamed).settles(v1alpha1.PhaseFailed, numbers...)
	w.wrote()

	w.storeData(w.manyServices("b", 1)).settles(v1alpha1.PhaseReady)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}).settles(v1alpha1.PhaseDone)
}

// Each service gets its own copy of the variable, and gzip cannot see from one copy to the next.
func TestRecordThatIsTooLargeFailsItsRevision(t *testing.T) {
	w := newWorld(t)
	noise := make([]byte, 40_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	file := fmt.Sprintf("x-noise: &noise {NOISE: n%x}\nservices:\n", noise)
	for i := range 30 {
		file += fmt.Sprintf("  s%d: {image: 'app:1', environment: *noise}\n", i)
	}
	words := []string{"its Record could not be stored", "1023999 compressed", "split the stack"}
	preview, err := dryrun.Run(t.Context(), w.Swarm, dryrun.Proposal{Stack: stack, Manifest: []byte(file)})
	w.must(err)
	w.says(preview.Refusal, words...)

	w.store(file).settles(v1alpha1.PhaseFailed, words...)
	w.wrote()
	w.writesAtMost(0, time.Hour)
	w.deploy(oneService, "1")
}

// verbose is an engine on which each task, while on is set, is pending with a long error that does not compress.
type verbose struct {
	engine.Engine
	on bool
}

func (v *verbose) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	tasks, err := v.Engine.Tasks(ctx, filter)
	for i := 0; v.on && i < len(tasks); i++ {
		var seed [32]byte
		copy(seed[:], tasks[i].ID)
		noise := make([]byte, 100_000)
		_, _ = rand.NewChaCha8(seed).Read(noise)
		tasks[i].Status = swarm.TaskStatus{State: swarm.TaskStatePending, Err: fmt.Sprintf("no room: %x", noise)}
	}
	return tasks, err
}

func TestLongMessagesAreCutAndStoredOnce(t *testing.T) {
	w := newWorld(t)
	file := "services:\n"
	for i := range 16 {
		file += fmt.Sprintf("  s%d: {image: 'app:1'}\n", i)
	}
	w.deploy(file)
	e := &verbose{w.engine, true}
	w.engine = e
	w.restart()
	w.awaitPhase(v1alpha1.PhaseDegraded, "no room")
	w.pass(time.Second)
	w.writesAtMost(0, 7*time.Second)
	e.on = false
	w.awaitPhase(v1alpha1.PhaseReady)
}
