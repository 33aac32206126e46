package strategy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/test/fixture"
)

const running = swarm.TaskStateRunning

func TestAutoStrategyAndOrder(t *testing.T) {
	mounting := func(m mount.Mount) func(*swarm.ServiceSpec) {
		return func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Mounts = []mount.Mount{m} }
	}
	perNode := func(most uint64) func(*swarm.ServiceSpec) {
		return func(s *swarm.ServiceSpec) { s.TaskTemplate.Placement = &swarm.Placement{MaxReplicas: most} }
	}
	setting := func(variable string, also func(*swarm.ServiceSpec)) func(*swarm.ServiceSpec) {
		return func(s *swarm.ServiceSpec) {
			s.TaskTemplate.ContainerSpec.Env = []string{variable}
			if also != nil {
				also(s)
			}
		}
	}
	for name, c := range map[string]struct {
		edit func(*swarm.ServiceSpec)
		want string
	}{
		"plain":                 {nil, "Canary start-first"},
		"read-only volume":      {mounting(mount.Mount{Type: mount.TypeVolume, Target: "/d", ReadOnly: true}), "Canary start-first"},
		"tmpfs":                 {mounting(mount.Mount{Type: mount.TypeTmpfs, Target: "/d"}), "Canary start-first"},
		"writable volume":       {mounting(mount.Mount{Type: mount.TypeVolume, Target: "/d"}), "Rolling stop-first"},
		"read-only socket":      {mounting(mount.Mount{Source: "/var/run/docker.sock", Target: "/s", ReadOnly: true}), "Rolling stop-first"},
		"room on a node":        {perNode(2), "Canary start-first"},
		"no room":               {perNode(1), "Canary stop-first"},
		"no replicas":           {func(s *swarm.ServiceSpec) { *s.Mode.Replicated.Replicas = 0 }, "Rolling start-first"},
		"slot in the hostname":  {func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Hostname = "kafka-{{ .Task.Slot }}" }, "Rolling stop-first"},
		"slot in a variable":    {setting("ID={{.Task.Slot}}", nil), "Rolling stop-first"},
		"slot in a volume":      {mounting(mount.Mount{Type: mount.TypeVolume, Source: "d{{.Task.Slot}}", ReadOnly: true}), "Rolling stop-first"},
		"its node's name":       {setting("ID={{.Node.Hostname}}", perNode(1)), "Rolling stop-first"},
		"a node that it shares": {setting("AT={{.Node.Hostname}}", perNode(2)), "Canary start-first"},
		"a task's own ID":       {setting("ID={{.Task.ID}}", nil), "Canary start-first"},
		"no template":           {setting("DOC=.Task.Slot", nil), "Canary start-first"},
		"another endpoint mode": {func(s *swarm.ServiceSpec) {
			s.EndpointSpec = &swarm.EndpointSpec{Mode: swarm.ResolutionModeDNSRR}
		}, "Canary stop-first"},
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
		base, want := fixture.Service("web", "app:1"), fixture.Service("web", "app:2", c.edit)
		live := fixture.Live(base.Spec, running, running)
		next := NextSpec(live, base, want, false)
		strategy, reason := Choose(want, live.Spec, next)
		if got := string(strategy) + " " + next.UpdateConfig.Order; got != c.want || reason == "" {
			t.Errorf("%s: %s (%s), want %s", name, got, reason, c.want)
		}
	}
}

func TestACheckCannotPutControlCharactersInTheStatus(t *testing.T) {
	const said, want = "a\x1b[2J\u202eb", "a [2J b"
	job, query := v1alpha1.Check{Job: &v1alpha1.JobCheck{}}, v1alpha1.Check{Prometheus: &v1alpha1.PrometheusCheck{}}
	for name, c := range map[string]struct {
		check    v1alpha1.Check
		state    swarm.TaskState
		log, err string
	}{
		"a job's log":        {job, swarm.TaskStateFailed, said, ""},
		"a server's answer":  {query, swarm.TaskStateFailed, said, ""},
		"a task that failed": {job, swarm.TaskStateFailed, "", said},
		"a task that waits":  {job, swarm.TaskStatePending, "", said},
	} {
		checker := fixture.Live(fixture.Service("check", "smoke:1").Spec, c.state)
		checker.LastLogLine, checker.Tasks[0].Status.Err = c.log, c.err
		if got := new(attempt).readCheck(c.check, checker).Message; !strings.HasSuffix(got, want) {
			t.Errorf("%s: %q, want it to end in %q", name, got, want)
		}
	}
}

// Whatever happens to a canary, it passes only when the same task has been up for the whole soak.
func TestCanaryPassesOnlyAfterAWholeSoak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := fixture.Service("web", "app:2")
		want.Rollout.Retries = new(rapid.IntRange(0, 2).Draw(t, "retries"))
		c := Candidate{Stack: "shop", Want: want, Stable: fixture.Live(want.Spec), Next: want.Spec, Refusal: func(string) string { return "" }}
		trial, now := v1alpha1.Trial{ID: "0"}, v1alpha1.Instant(1)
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
			c.Now = now
			finding := canary{}.Try(trial, c)
			trial = finding.Trial
			if finding.Passed() && (upSince == 0 || now.Sub(upSince) < v1alpha1.DefaultSoak) {
				t.Fatalf("passed at %d, up since %d", now, upSince)
			}
			if finding.Failed() != (exits > *want.Rollout.Retries) && now.Sub(trial.Waiting) <= v1alpha1.DefaultDeadline {
				t.Fatalf("%+v after %d exits", finding.Assessment, exits)
			}
			switch {
			case finding.Failed():
				return
			case finding.Restart:
				trial.ID, c.Siblings, upSince = fmt.Sprint(step+1), nil, 0
			case len(finding.Create) > 0:
				c.Siblings = []*observed.Service{fixture.Live(finding.Create[0], swarm.TaskStateStarting)}
			}
		}
	})
}
