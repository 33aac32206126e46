package change

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/fixture"
)

// bench is the service web. It runs record 1, which is in force, and record 2 is being rolled out.
type bench struct {
	t        *testing.T
	stack    Stack
	services map[string]*observed.Service
	status   v1alpha1.ServiceStatus
	held     bool
}

func newBench(t *testing.T, edit func(*swarm.ServiceSpec)) *bench {
	old, next := fixture.Service("web", "app:1", edit), fixture.Service("web", "app:2", edit)
	return &bench{
		t: t, status: v1alpha1.ServiceStatus{From: "1"},
		services: map[string]*observed.Service{old.Spec.Name: fixture.Running(old)},
		stack: Stack{
			Now: 1000, Stable: "1", Target: "2", TargetIndex: 2, Rollout: RolloutUnderWay,
			Records: map[v1alpha1.RecordKey]store.Record{
				"1": {Stack: &spec.Stack{Services: []spec.Service{*old}}},
				"2": {Stack: &spec.Stack{Services: []spec.Service{*next}}},
			},
		},
	}
}

func (b *bench) input() Input {
	stack := b.stack
	stack.Swarm = snapshot.NewIndex(&snapshot.Stack{Name: fixture.Stack, Services: b.services})
	return Input{Stack: &stack, Name: "web", Status: b.status, Live: stack.Swarm.Live("web"), Held: b.held}
}

// send advances the service through some events, carries their operations out, and returns the last output.
func (b *bench) send(events ...Event) (out Output) {
	b.t.Helper()
	for _, event := range events {
		in, before := b.input(), *b.status.DeepCopy()
		out = Advance(in, event)
		if diff := cmp.Diff(before, in.Status); diff != "" {
			b.t.Errorf("%s changed its input:\n%s", event, diff)
		}
		if !out.Move.Legal() {
			b.t.Errorf("illegal move: %+v", out.Move)
		}
		b.status = out.Status
		b.stack.LastTrial += out.TrialsNumbered
		for _, o := range out.Operations {
			delete(b.services, o.Name)
			if o.Verb != op.Remove {
				up := slices.Repeat([]swarm.TaskState{swarm.TaskStateRunning}, spec.Replicas(o.Spec))
				b.services[o.Name] = fixture.Live(o.Spec, up...)
			}
		}
	}
	return out
}

func (b *bench) wait(d time.Duration)                { b.stack.Now = b.stack.Now.Add(d) }
func (b *bench) end(name string, as swarm.TaskState) { b.services[name].Tasks[0].Status.State = as }

// These bring the service to a state.
func (b *bench) waiting()    { b.send(Begin(b.input().Intent())) }
func (b *bench) inTrial()    { b.waiting(); b.send(Try, Try) }
func (b *bench) soaked()     { b.inTrial(); b.wait(v1alpha1.DefaultSoak) }
func (b *bench) committed()  { b.soaked(); b.send(Try, Start) }
func (b *bench) converging() { b.committed(); b.send(Perform, Observe, Watch) }
func (b *bench) done()       { b.converging(); b.wait(spec.DefaultMonitor); b.send(Watch) }
func (b *bench) failing()    { b.stack.Rollout = RolloutFailing }
func (b *bench) atRest()     { b.stack.Rollout, b.stack.Target = NoRollout, "1" }

func TestAdvance(t *testing.T) {
	const canary, stable = "shop_web-canary", "shop_web"
	const failed = swarm.TaskStateFailed
	drift := func(b *bench) { b.services[stable].Spec.TaskTemplate.ContainerSpec.Env = []string{"FIX=1"} }
	for _, c := range []struct {
		name    string
		spec    func(*swarm.ServiceSpec)
		arrange func(*bench)
		event   Event
		// want is the new state, then "passed", each operation, and the failure.
		want string
	}{
		{"a trial starts with a canary", nil, (*bench).waiting, Try, "InTrial, create " + canary},
		{"a canary soaks", nil, (*bench).inTrial, Try, "InTrial"},
		{"a canary passes after its soak", nil, (*bench).soaked, Try, "InTrial, passed"},
		{"an approval cuts the soak short", nil, func(b *bench) { b.inTrial(); b.send(Approve) }, Try, "InTrial, passed"},
		{"a canary that exits is tried again", nil, func(b *bench) { b.soaked(); b.end(canary, failed) }, Try, "InTrial"},
		{"and fails the second time", nil, func(b *bench) {
			b.inTrial()
			b.end(canary, failed)
			b.send(Try, RetireSiblings, Try)
			b.end(canary, failed)
		}, Try, "Failed, canary task is failed"},
		{"a held service starts no trial", nil, func(b *bench) { b.waiting(); b.held = true }, Try, "Waiting"},
		{"a stateful service only has its image tested", fixture.Stateful, (*bench).waiting, Try, "InTrial, create shop_web-image"},
		{"an abort keeps the canary", nil, (*bench).inTrial, Abort("aborted"), "Failed"},
		{"and stops it", nil, func(b *bench) {
			b.inTrial()
			b.send(Abort("aborted"))
			b.failing()
		}, RetireSiblings, "Failed, update " + canary},
		{"a superseded canary is removed", nil, func(b *bench) { b.inTrial(); b.send(Cancel) }, RetireSiblings, "Idle, remove " + canary},

		{"a write is committed and not made", nil, func(b *bench) { b.soaked(); b.send(Try) }, Start, "Committed"},
		{"a committed write is made", nil, (*bench).committed, Perform, "Committed, update " + stable},
		{"it stays committed until it shows", nil, (*bench).committed, Observe, "Committed"},
		{"it is not made twice", nil, func(b *bench) { b.committed(); b.send(Perform) }, Perform, "Committed"},
		{"a refused write fails", nil, func(b *bench) {
			b.committed()
			b.stack.Outcomes = op.Outcomes{op.Service(stable): {Purpose: op.ForRollout, Error: "no", Refused: true}}
		}, Observe, "Failed, the engine refused the write: no"},
		{"the canary stays while the update converges", nil, (*bench).converging, RetireSiblings, "Converging"},
		{"it converges after the monitor window", nil, func(b *bench) { b.converging(); b.wait(spec.DefaultMonitor) }, Watch, "Done"},
		{"a new task that fails fails it", nil, func(b *bench) { b.converging(); b.end(stable, failed) }, Watch, "Failed, task is failed"},
		{"a one-shot is waited for", fixture.OneShot, func(b *bench) { b.waiting(); b.send(Start, Perform, Observe) }, Watch, "Converging"},
		{"until it exits 0", fixture.OneShot, func(b *bench) {
			b.waiting()
			b.send(Start, Perform, Observe)
			b.end(stable, swarm.TaskStateComplete)
		}, Watch, "Done"},

		{"what was not reached is left alone", nil, func(b *bench) { b.inTrial(); b.failing() }, Revert(false), "Idle"},
		{"a committed write is completed first", nil, func(b *bench) { b.committed(); b.failing() }, Revert(false), "Committed"},
		{"and its healthy canary is not stopped meanwhile", nil, func(b *bench) { b.committed(); b.failing() }, RetireSiblings, "Committed"},
		{"an update is put back", nil, func(b *bench) { b.done(); b.failing() }, Revert(false), "PuttingBack"},
		{"until the old tasks are up", nil, func(b *bench) {
			b.done()
			b.failing()
			b.send(Revert(false), Perform, Observe, Revert(false))
			b.wait(spec.DefaultMonitor)
		}, Revert(false), "PutBack"},
		{"unless a person holds it", nil, func(b *bench) { b.done(); b.failing(); b.held = true }, Revert(false), "Kept"},
		{"a stateful update runs its course", fixture.Stateful, func(b *bench) { b.converging(); b.failing() }, Revert(false), "Converging"},
		{"and is kept if it went well", fixture.Stateful, func(b *bench) { b.done(); b.failing() }, Revert(false), "Kept"},

		{"a service at rest is not written", nil, (*bench).atRest, Maintain, "Idle"},
		{"drift is corrected", nil, func(b *bench) { b.atRest(); drift(b) }, Maintain, "Idle, update " + stable},
		{"but not under a hold", nil, func(b *bench) { b.atRest(); drift(b); b.held = true }, Maintain, "Idle"},
		{"nor on a one-shot", fixture.OneShot, func(b *bench) { b.atRest(); drift(b) }, Maintain, "Idle"},
		{"a removal is committed and not made", nil, (*bench).atRest, Remove, "Idle"},
		{"a committed removal is made", nil, func(b *bench) { b.atRest(); b.send(Remove) }, Perform, "Idle, remove " + stable},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, c.spec)
			c.arrange(b)
			out := b.send(c.event)
			got := []string{string(StateOf(out.Status))}
			if out.Passed {
				got = append(got, "passed")
			}
			for _, o := range out.Operations {
				got = append(got, string(o.Verb)+" "+o.Name)
			}
			if got := strings.TrimSuffix(strings.Join(append(got, out.Failure), ", "), ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestFinishMakesTheTargetTheBaseline(t *testing.T) {
	b := newBench(t, nil)
	b.done()
	if diff := cmp.Diff(v1alpha1.ServiceStatus{From: "2"}, b.send(Finish).Status); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRebaseKeepsTheOtherWritersLabel(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*swarm.ServiceSpec)
		wanted bool
	}{
		"a label":                   {func(s *swarm.ServiceSpec) { s.Labels["theirs"] = "yes" }, true},
		"a change that restarts it": {func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Env = []string{"A=1"} }, false},
	} {
		b := newBench(t, nil)
		b.committed()
		in := b.input()
		newer := in.Live.Service
		newer.Spec, newer.Version.Index = spec.Clone(newer.Spec), 7
		c.edit(&newer.Spec)
		o, wanted := Rebase(in, Advance(in, Perform).Operations[0], newer)
		if wanted != c.wanted || (wanted && (o.Version.Index != 7 || o.Spec.Labels["theirs"] != "yes")) {
			t.Errorf("%s: wanted is %t, with %+v", name, wanted, o)
		}
	}
}
