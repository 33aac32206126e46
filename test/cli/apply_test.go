package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

func wantRevisions(t *testing.T, s *lab.Stack, want int) {
	t.Helper()
	if got := len(s.Configs(v1alpha1.KindStack)); got != want {
		t.Errorf("%d revisions, want %d", got, want)
	}
}

func TestUnchangedAndInvalidInput(t *testing.T) {
	s := newStack(t)
	lacks(t, s.Apply(web).Exits(t, 0, "Revision 1 of "+s.Name+" is Ready"), "\x1b")
	mark := s.Mark()
	if quiet := s.Stackop(as("deploy", s.ApplyArgs(web), "--quiet")...).Exits(t, 0); quiet.Output() != "" {
		t.Errorf("--quiet printed\n%s", quiet)
	}
	s.Apply(strings.Replace(web, "image:", "imag:", 1)).Exits(t, 2, "line", "imag")
	wantRevisions(t, s, 1)

	s.Create("services: {}", "--label", v1alpha1.LabelStack+"="+s.Name).Await(v1alpha1.PhaseInvalid)
	s.Stackop("status", "--wait", s.Name).Exits(t, 2, "Invalid")
	mark.Untouched()
}

func TestAFailureShowsItsCauseAndIsRetried(t *testing.T) {
	s := newStack(t)
	s.Apply(web).OK(t)
	s.Apply(web, "MODE=crash").Exits(t, 3, "Revision 1 stays in force", "exit", "| crashing on purpose", "log lines of "+s.Full("web-canary"), "stackop retry "+s.Name)
	canary := s.Service("web-canary").ID
	s.Apply(web, "MODE=crash").Exits(t, 3, "Trying it again")
	if s.Service("web-canary").ID == canary {
		t.Error("the second apply gave the old result, with no new canary")
	}
	wantRevisions(t, s, 2)
	s.Stackop("doctor").Exits(t, 0, s.Full("web-canary")+" failed")
}

func TestAnApprovalStep(t *testing.T) {
	s := newStack(t)
	s.Apply(web).OK(t)
	s.Stackop("promote", s.Name).Exits(t, 1, "Rejected")
	s.Apply(web, "TAG=2", "PROMOTE=Manual").Exits(t, 7, "stackop promote "+s.Name+" --revision 2")
	s.Stackop("status", s.Name).Exits(t, 0, "AwaitingPromotion", "stable", "canary", "probe:2")
	s.Stackop("promote", s.Name, "--revision", "2", "--wait").Exits(t, 0, "Revision 2 of "+s.Name+" is Ready")
	s.Runs("web", 1, "2")
}

func TestRollbackAndHistory(t *testing.T) {
	s := newStack(t)
	s.Apply(web).OK(t)
	s.Stackop(as("apply", s.ApplyArgs(web, "TAG=2"), "--detach")...).OK(t)
	s.Stackop("status", "--wait", s.Name).Exits(t, 0, "Revision 2 of")
	s.Stackop("rollback", s.Name, "--wait").Exits(t, 0, "Revision 3 of")
	s.Runs("web", 1, "1")

	history := decode[[]struct {
		Revision          int
		InForce, Rollback bool
		Changes           []struct{ Service, Kind, Image string }
	}](t, s.Stackop("history", "-o", "json", s.Name))
	want := fmt.Sprintf("[{1 false false [{web Added %[1]s}]} {2 false false [{web Changed %[2]s}]} {3 true true [{web Changed %[1]s}]}]", lab.Probe("1"), lab.Probe("2"))
	if got := fmt.Sprint(history); got != want {
		t.Errorf("history is\n%s, want\n%s", got, want)
	}
}

func TestStoppingTheWaitLeavesTheRollout(t *testing.T) {
	s := newStack(t)
	s.Apply(web).OK(t)
	slow := s.ApplyArgs(web, "TAG=2", "SOAK=1h")
	waiting := func() *lab.Process {
		p := s.Background(t, s.Lab.Binary(t), slow...)
		lab.Eventually(t, "apply to show the canary", func() error {
			if !strings.Contains(p.Output(), "revision 2 Canary") {
				return fmt.Errorf("it printed %q", p.Output())
			}
			return nil
		})
		return p
	}

	// On a busy machine a short limit can run out before the wait has begun.
	limit := 500 * time.Millisecond
	lab.Eventually(t, "the limit runs out during the wait", func() error {
		limit *= 2
		result := s.Stackop(as("apply", slow, "--timeout", limit.String())...).Exits(t, 5)
		if !strings.Contains(result.Output(), "goes on") {
			return result.Err()
		}
		return nil
	})
	interrupted := waiting()
	interrupted.Signal(t, os.Interrupt)
	interrupted.Wait().Exits(t, 1, "goes on", "stackop abort "+s.Name)

	overtaken := waiting()
	s.Apply(web).OK(t)
	overtaken.Wait().Exits(t, 4, "Superseded")
	wantRevisions(t, s, 3)
}

func TestOfSeveralAppliesOneWins(t *testing.T) {
	s := newStack(t)
	s.Apply(web).OK(t)
	var applies []*lab.Process
	for i := range 4 {
		name := fmt.Sprintf("rival%d.yml", i)
		s.Write(name, s.Compose(web, "TAG=2", "SOAK=5s", fmt.Sprint("MODE=serve", i)))
		applies = append(applies, s.Background(t, s.Lab.Binary(t), "apply", "-c", name, s.Name))
	}
	var codes []int
	for _, apply := range applies {
		codes = append(codes, apply.Wait().Code)
	}
	if !slices.Equal(slices.Sorted(slices.Values(codes)), []int{0, 4, 4, 4}) {
		t.Fatalf("exit codes %v", codes)
	}
	winner := fmt.Sprint("MODE=serve", slices.Index(codes, 0))
	if env := s.Service("web").Spec.TaskTemplate.ContainerSpec.Env; !slices.Contains(env, winner) {
		t.Errorf("%s exited 0, and the service has %v", winner, env)
	}
}

func TestAMovedTag(t *testing.T) {
	s := newStack(t)
	const idle = `
		services:
		  web:
		    image: ${PROBE}:${STACK}
		    deploy: {replicas: 0}
		`
	s.Lab.PushProbeAs(t, lab.Probe(s.Name), "1")
	s.Apply(idle).OK(t)
	s.Lab.PushProbeAs(t, lab.Probe(s.Name), "2")
	s.StackopNearby(s.ApplyArgs(idle)...).Exits(t, 0, "has moved, and the old digest stays pinned", "--resolve-image always")
	wantRevisions(t, s, 1)

	always := as("apply", s.ApplyArgs(idle), "--resolve-image", "always")
	s.Stackop(always...).OK(t)
	s.Stackop(always...).Exits(t, 0, "no new one")
	digest := s.Lab.PushProbeAs(t, lab.Probe(s.Name), "3")
	s.Stackop(always...).Exits(t, 0, "makes a new revision")
	wantRevisions(t, s, 3)
	if image := s.Service("web").Spec.TaskTemplate.ContainerSpec.Image; !strings.HasSuffix(image, digest) {
		t.Errorf("runs %s, want %s", image, digest)
	}
}

func TestRenderAndTheStockCLI(t *testing.T) {
	s := newStack(t)
	s.Write("password", "hunter2")
	s.Write("app.conf", "cost = $5\n")
	args := s.ApplyArgs(`
		services:
		  web: {image: "${PROBE}:1", secrets: [password], configs: [conf], deploy: {replicas: 0}}
		secrets:
		  password: {file: password}
		configs:
		  conf: {file: app.conf}
		`)
	rendered := s.Stackop(as("render", args)...).Exits(t, 0, "docker secret create")
	lacks(t, rendered, "hunter2")
	_, commands, _ := strings.Cut(rendered.Stderr, "create its secrets:")
	s.Run("sh", "-ec", `docker() { "$0" "$@"; }`+commands, lab.Program(t, "docker")).OK(t)
	s.Create(rendered.Stdout).Await(v1alpha1.PhaseReady)

	s.Stackop(args...).OK(t)
	if s.Service("web").PreviousSpec != nil {
		t.Error("apply of the files that were rendered wrote to the service")
	}
}

func TestHoldReleaseAndDelete(t *testing.T) {
	s := newStack(t)
	s.Apply(web).OK(t)
	type status struct {
		Stack, Phase string
		Revision     int
		Services     []struct {
			Name string
			Held bool
		}
	}
	for _, step := range []struct {
		verb string
		held bool
	}{{"hold", true}, {"release", false}} {
		s.Stackop(step.verb, s.Name, "--service", s.Full("web")).Exits(t, 0, "Done")
		got := decode[status](t, s.Stackop("status", "-o", "json", s.Name))
		if want := fmt.Sprintf("{%s Ready 1 [{web %t}]}", s.Name, step.held); fmt.Sprint(got) != want {
			t.Errorf("after %s: %v, want %s", step.verb, got, want)
		}
	}
	type row struct {
		Stack, Phase string
		Services     int
	}
	if rows := decode[[]row](t, s.Stackop("ls", "-o", "json")); !slices.Contains(rows, row{s.Name, "Ready", 1}) {
		t.Errorf("ls gave %v", rows)
	}

	s.WithStdin("n\n").Stackop("delete", s.Name).Exits(t, 1, "nothing was deleted")
	s.Runs("web", 1, "1")
	s.WithStdin("y\n").Stackop("delete", s.Name).Exits(t, 0, "Done")
	// Swarm lists a task for up to 250 ms after it has exited.
	for _, task := range s.Tasks("web") {
		if task.Status.State != swarm.TaskStateShutdown {
			t.Errorf("delete returned while a task was %s", task.Status.State)
		}
	}
	if s.Has("web") {
		t.Error("delete returned before the service was removed")
	}
	s.Stackop("status", s.Name).Exits(t, 1, "there is no stack")
}
