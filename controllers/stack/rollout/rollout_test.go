package rollout

import (
	"fmt"
	"testing"
	"time"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func wantOf(edit func(*swarm.ServiceSpec)) *spec.Service {
	want := &spec.Service{Name: "web", Spec: swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: "shop_web"},
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: "app:2"}},
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: new(uint64(2))}},
	}}
	want.Rollout = want.Rollout.WithDefaults()
	if edit != nil {
		edit(&want.Spec)
	}
	return want
}

// liveOf runs s with one task in each state, in slots and on nodes from 1.
func liveOf(s swarm.ServiceSpec, states ...swarm.TaskState) *observed.Service {
	live := &observed.Service{Service: swarm.Service{Spec: s}}
	for i, state := range states {
		live.Tasks = append(live.Tasks, observed.Task{Task: swarm.Task{
			ID: fmt.Sprint("t", i), Slot: i + 1, NodeID: fmt.Sprint("n", i), Spec: s.TaskTemplate,
			DesiredState: swarm.TaskStateRunning, Status: swarm.TaskStatus{State: state},
		}})
	}
	return live
}

const running = swarm.TaskStateRunning

func TestAutoStrategyAndOrder(t *testing.T) {
	mounting := func(m mount.Mount) func(*swarm.ServiceSpec) {
		return func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Mounts = []mount.Mount{m} }
	}
	perNode := func(most uint64) func(*swarm.ServiceSpec) {
		return func(s *swarm.ServiceSpec) { s.TaskTemplate.Placement = &swarm.Placement{MaxReplicas: most} }
	}
	for name, c := range map[string]struct {
		edit func(*swarm.ServiceSpec)
		want string
	}{
		"plain":            {nil, "Canary start-first"},
		"read-only volume": {mounting(mount.Mount{Type: mount.TypeVolume, Target: "/d", ReadOnly: true}), "Canary start-first"},
		"tmpfs":            {mounting(mount.Mount{Type: mount.TypeTmpfs, Target: "/d"}), "Canary start-first"},
		"writable volume":  {mounting(mount.Mount{Type: mount.TypeVolume, Target: "/d"}), "Rolling stop-first"},
		"read-only socket": {mounting(mount.Mount{Source: "/var/run/docker.sock", Target: "/s", ReadOnly: true}), "Rolling stop-first"},
		"room on a node":   {perNode(2), "Canary start-first"},
		"no room":          {perNode(1), "Canary stop-first"},
		"no replicas":      {func(s *swarm.ServiceSpec) { *s.Mode.Replicated.Replicas = 0 }, "Rolling start-first"},
		"host network": {func(s *swarm.ServiceSpec) {
			s.TaskTemplate.Networks = []swarm.NetworkAttachmentConfig{{Target: "host"}}
		}, "Rolling stop-first"},
		"host port": {func(s *swarm.ServiceSpec) {
			s.EndpointSpec = &swarm.EndpointSpec{Ports: []swarm.PortConfig{{TargetPort: 80, PublishMode: swarm.PortConfigPublishModeHost}}}
		}, "Canary stop-first"},
		"asks for stop-first": {func(s *swarm.ServiceSpec) {
			s.UpdateConfig = &swarm.UpdateConfig{Order: swarm.UpdateOrderStopFirst}
		}, "Rolling stop-first"},
	} {
		base, want := wantOf(func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Image = "app:1" }), wantOf(c.edit)
		live := liveOf(base.Spec, running, running)
		next := Next(live, base, want, false)
		strategy, reason := Choose(want, live.Spec, next)
		if got := string(strategy) + " " + next.UpdateConfig.Order; got != c.want || reason == "" {
			t.Errorf("%s: %s (%s), want %s", name, got, reason, c.want)
		}
	}
}

func TestConverge(t *testing.T) {
	const passed, failed, pending = v1alpha1.ResultPassed, v1alpha1.ResultFailed, v1alpha1.ResultPending
	crashed := func(live *observed.Service) { live.Tasks[1].Status.State = swarm.TaskStateFailed }
	updating := func(live *observed.Service) {
		live.UpdateStatus = &swarm.UpdateStatus{State: swarm.UpdateStateUpdating}
	}
	for name, c := range map[string]struct {
		replaces bool
		edit     func(*observed.Service)
		after    time.Duration
		want     v1alpha1.Result
	}{
		"within the monitor window":     {true, func(*observed.Service) {}, 4 * time.Second, pending},
		"after it":                      {true, func(*observed.Service) {}, 5 * time.Second, passed},
		"an update's first failure":     {true, crashed, 0, failed},
		"a new service's first failure": {false, crashed, 5 * time.Minute, pending},
		"a new service's deadline":      {false, crashed, 6 * time.Minute, failed},
		"Swarm is still updating":       {true, updating, 6 * time.Second, pending},
		"Swarm's updater is stuck":      {true, updating, time.Minute, passed},
		"a failure on a node that died": {true, func(live *observed.Service) {
			crashed(live)
			live.Tasks[1].Node.State = observed.NodeDown
		}, time.Minute, pending},
		"an old task is left": {true, func(live *observed.Service) {
			live.Tasks[1].Spec.ContainerSpec = &swarm.ContainerSpec{Image: "app:1"}
		}, time.Minute, pending},
		"a failure within max_failure_ratio": {true, func(live *observed.Service) {
			crashed(live)
			live.Spec.UpdateConfig = &swarm.UpdateConfig{MaxFailureRatio: 0.5}
		}, time.Minute, pending},
	} {
		want, start := wantOf(nil), v1alpha1.Instant(1)
		live, watch := liveOf(want.Spec, running, running), &v1alpha1.Watch{NewTasks: true, Replaces: c.replaces, Progress: start}
		c.edit(live)
		Converge(watch, live, want, start)
		if got := Converge(watch, live, want, start.Add(c.after)); got.State != c.want {
			t.Errorf("%s: %+v, want %s", name, got, c.want)
		}
	}
}

// Whatever happens to a canary, it passes only when the same task has been up for the whole soak.
func TestCanaryPassesOnlyAfterAWholeSoak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := wantOf(nil)
		want.Rollout.Retries = new(rapid.IntRange(0, 2).Draw(t, "retries"))
		c := Candidate{Stack: "shop", Want: want, Stable: liveOf(want.Spec), Next: want.Spec, Refusal: func(string) string { return "" }}
		trial, now := &v1alpha1.Trial{ID: "0"}, v1alpha1.Instant(1)
		var upSince v1alpha1.Instant
		exits := 0
		for step := range 60 {
			now = now.Add(time.Duration(rapid.IntRange(0, 20).Draw(t, "seconds")) * time.Second)
			if len(c.Siblings) > 0 {
				switch task := &c.Siblings[0].Tasks[0]; rapid.SampledFrom([]string{"up", "up", "up", "up", "exit", "lost", "replaced"}).Draw(t, "event") {
				case "exit":
					task.Status.State, upSince = rapid.SampledFrom([]swarm.TaskState{swarm.TaskStateFailed, swarm.TaskStateComplete}).Draw(t, "end"), 0
					exits++
				case "lost":
					task.Node.State, upSince = observed.NodeDown, 0
				case "replaced":
					if task.ID += "'"; upSince != 0 {
						upSince = now
						exits++
					}
				default:
					if task.Status.State = running; upSince == 0 {
						upSince = now
					}
				}
			}
			finding := Try(trial, c, now)
			if finding.Passed() && (upSince == 0 || now.Sub(upSince) < v1alpha1.DefaultSoak) {
				t.Fatalf("passed at %d, up since %d", now, upSince)
			}
			if finding.Failed() != (exits > *want.Rollout.Retries) && now.Sub(trial.Waiting) <= v1alpha1.DefaultDeadline {
				t.Fatalf("%+v after %d exits", finding.Verdict, exits)
			}
			switch {
			case finding.Failed():
				return
			case finding.Void:
				trial.ID, c.Siblings, upSince = fmt.Sprint(step+1), nil, 0
			case len(finding.Create) > 0:
				c.Siblings = []*observed.Service{liveOf(finding.Create[0], swarm.TaskStateStarting)}
			}
		}
	})
}

func TestWavesFollowEveryPathAndSkipNoNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dependsOn, reaches := map[string][]string{}, map[string][]string{}
		var members []string
		for i := range rapid.IntRange(1, 12).Draw(t, "services") {
			name := fmt.Sprint(i)
			for j := range i {
				if other := fmt.Sprint(j); rapid.IntRange(0, 3).Draw(t, "edge") == 0 {
					dependsOn[name] = append(dependsOn[name], other)
					reaches[name] = append(append(reaches[name], other), reaches[other]...)
				}
			}
			if rapid.Bool().Draw(t, "member") {
				members = append(members, name)
			}
		}
		waves := Waves(members, func(name string) []string { return dependsOn[name] })
		for _, name := range members {
			latest := 0
			for _, other := range reaches[name] {
				latest = max(latest, waves[other])
			}
			if waves[name] != latest+1 {
				t.Fatalf("%s is in wave %d, and what it needs ends with wave %d", name, waves[name], latest)
			}
		}
	})
}

func TestWavesEndOnACycle(t *testing.T) {
	waves := Waves([]string{"a", "b"}, func(name string) []string { return map[string][]string{"a": {"b"}, "b": {"a"}}[name] })
	if waves["a"]+waves["b"] != 3 {
		t.Errorf("got %v", waves)
	}
}
