package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/test/gitserver"
	"github.com/stackop/stackop/test/lab"
)

// talkingStack keeps its tasks on the manager that is asked, as Swarm can fail to fetch another node's logs.
const talkingStack = `
	x-stackop:
	  rollout: {soak: 1s, promote: Manual}
	services:
	  migrate:
	    image: ${PROBE}:1
	    environment: {MODE: ${MODE:-job}, SAY: migrating to ${SCHEMA:-1}}
	    deploy: {mode: ${KIND:-replicated}, restart_policy: {condition: none}, placement: &here {constraints: [node.hostname==n1]}}
	  web:
	    image: ${PROBE}:${TAG:-1}
	    environment: {SAY: serving ${TAG:-1}}
	    depends_on: [migrate]
	    deploy: {placement: *here, ` + fastUpdate + `}
	    x-stackop:
	      rollout: {checks: [${CHECKS:-}]}`

// logLines gives the lines of `logs -o json` as "SERVICE ROLE: TEXT".
func logLines(t *testing.T, output string) (lines []string) {
	t.Helper()
	for text := range strings.Lines(output) {
		var line report.LogLine
		if !strings.HasSuffix(text, "\n") {
			break // A follower is still writing it.
		}
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("%v in %q", err, text)
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", line.Service, line.Role, line.Text))
	}
	return lines
}

func TestLogsTellTheRolesApart(t *testing.T) {
	s := sideBySide(t)
	s.Apply(talkingStack).OK(t)
	follower := s.Background(t, s.Lab.Binary(t), "logs", s.Name, "--follow", "-o", "json")
	awaitLines := func(want ...string) {
		t.Helper()
		lab.Eventually(t, "the follower has the lines", func() error {
			got := logLines(t, follower.Output())
			if slices.ContainsFunc(want, func(line string) bool { return !slices.Contains(got, line) }) {
				return fmt.Errorf("it has %q", got)
			}
			return nil
		})
	}
	awaitLines("web stable: serving 1", "migrate run: migrating to 1")

	s.Apply(talkingStack, "TAG=2", "SCHEMA=2", "CHECKS="+jobCheck(s)).Exits(t, exitAwaitingPromotion)
	awaitLines("migrate run: migrating to 2", "web canary: serving 2", "web check: 2")

	logs := func(args ...string) []string {
		return logLines(t, s.Stackop(append([]string{"logs", s.Name, "-o", "json"}, args...)...).Exits(t, 0).Stdout)
	}
	wantLines := func(got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wantLines(logs("migrate"), "migrate run: migrating to 2", "migrate run: done")
	wantLines(logs("migrate", "--all-runs", "--tail", "1"), "migrate earlier-run: done", "migrate run: done")
	wantLines(logs("web")[:2], "web stable: serving 1", "web canary: serving 2")
	s.Stackop("logs", s.Name, "web").Exits(t, 0, "web canary 1.", "@n1")
}

func TestAFailedMigrationShowsOnlyItsOwnRun(t *testing.T) {
	for _, kind := range []string{"replicated", "replicated-job"} {
		t.Run(kind, func(t *testing.T) {
			s := sideBySide(t)
			s.Apply(talkingStack, "KIND="+kind).OK(t)
			failed := s.Apply(talkingStack, "KIND="+kind, "SCHEMA=2", "MODE=crash").
				Exits(t, exitFailed, "migrating to 2", "crashing on purpose")
			if strings.Contains(failed.Output(), "migrating to 1") {
				t.Errorf("the last run's lines are in %s", failed)
			}
			s.Stackop("status", s.Name).Exits(t, 0, "✗ migrate")
		})
	}
}

func TestRollbackAsksOnlyOnATerminal(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  db:
		    image: ${PROBE}:1
		    secrets: [token]
		    volumes: [data:/data]
		volumes: {data: {}}
		secrets: {token: {file: ./token.txt}}`
	for _, password := range []string{"old", "new"} {
		s.Write("token.txt", password)
		s.Apply(compose).OK(t)
	}
	onTerminal := func(answer, flags string) lab.Result {
		command := fmt.Sprintf("%s rollback %s --wait --timeout %s %s", s.Lab.Binary(t), s.Name, lab.Patience, flags)
		return s.WithEnv("TERM=dumb").WithStdin(answer+"\n").Run("script", "--quiet", "--return", "--command", command, os.DevNull)
	}
	wantPassword := func(want string) {
		t.Helper()
		if got := s.SecretOf(s.AwaitRunning("db", 1)[0], "token"); got != want {
			t.Fatalf("db reads %q, want %q", got, want)
		}
	}

	db := s.Mark()
	onTerminal("n", "").Exits(t, 1, "db is stateful", "db gets an old secret back", "[y/N]", "nothing was rolled back")
	s.Stackop("rollback", s.Name, "--dry-run").Exits(t, 0, "db is stateful", "db gets an old secret back")
	if actions := s.Configs(v1alpha1.KindAction); len(actions) > 0 {
		t.Errorf("%d actions were stored", len(actions))
	}
	onTerminal("n", "--images-only").Exits(t, 0, "Revision 3")
	db.Untouched()

	onTerminal("y", "--revision 1").Exits(t, 0, "[y/N]", "Revision 4")
	wantPassword("old")
	s.WithStdin("n\n").Stackop("rollback", s.Name, "--wait", "--timeout", lab.Patience.String()).Exits(t, 0, "Revision 5")
	wantPassword("new")
}

func TestRestartIsWatched(t *testing.T) {
	s := sideBySide(t)
	needed := filepath.Join(s.Dir, "needed")
	if err := os.Mkdir(needed, 0o755); err != nil {
		t.Fatal(err)
	}
	s.Apply(`
		services:
		  web:
		    image: ${PROBE}:1
		    volumes: ["${NEEDED}:/needed:ro"]
		    deploy: {replicas: 2, update_config: {order: start-first, monitor: 1s}}
		  db:
		    image: ${PROBE}:1
		    volumes: [data:/data]
		volumes: {data: {}}`, "NEEDED="+needed).OK(t)
	db, before := s.Mark("db"), lab.IDs(s.Running("web"))
	restart := func() lab.Result { return s.Stackop("restart", s.Name, "--timeout", lab.Patience.String()) }

	restart().Exits(t, 0, "restarted web", "db")
	after := lab.IDs(s.AwaitRunning("web", 2))
	if slices.ContainsFunc(after, func(id string) bool { return slices.Contains(before, id) }) {
		t.Errorf("the tasks were %s, and are %s", before, after)
	}

	if err := os.Remove(needed); err != nil {
		t.Fatal(err)
	}
	restart().Exits(t, exitFailed, "bind source path does not exist")
	if left := lab.IDs(s.Running("web")); !slices.Equal(left, after) {
		t.Errorf("the failed restart left %s of %s", left, after)
	}
	db.Untouched()
	if revision := s.Status().Revision; revision != 1 {
		t.Errorf("the newest revision is %d", revision)
	}
}

func TestRequestsWorkUnderASource(t *testing.T) {
	s := sideBySide(t)
	source, repo := s.NewSource(), serveRepo(t, s, "")
	commit := func(vars ...string) string {
		return repo.Commit("Change web", gitserver.Files{"compose.yml": s.Compose(canaryStack, append(vars, "SOAK=1h")...)})
	}
	run := func(args ...string) {
		t.Helper()
		s.Stackop(append(args, "--timeout", lab.Patience.String())...).OK(t)
	}
	first := commit()
	source.Store(sourceSpec, repo.vars()...)
	source.Await(first, v1alpha1.PhaseReady)
	s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(2)}).Await(v1alpha1.PhaseDone)
	s.AwaitRunning("web", 2)
	run("restart", s.Name, "web")

	second := commit("TAG=2")
	s.Await(v1alpha1.PhaseCanary)
	run("promote", s.Name, "--now", "--wait")
	source.Await(second, v1alpha1.PhaseReady)
	s.Runs("web", 2, "2")

	run("rollback", s.Name, "--images-only", "--now", "--wait")
	source.Run("sync", "--timeout", lab.Patience.String())
	wantSubmitted(t, source, first, second)
	s.Runs("web", 2, "1")
}

func TestABadVersionStopsAtItsCanaryInAHurry(t *testing.T) {
	s := sideBySide(t)
	s.Apply(canaryStack).OK(t)
	web := s.Mark("web")
	for _, mode := range []string{"crash", "errors"} {
		args := s.ApplyArgs(canaryStack, "TAG=2", "MODE="+mode, "SOAK=1h", manual, "CHECKS="+httpCheck)
		s.Stackop(append(args, "--now")...).Exits(t, exitFailed)
		web.Untouched()
	}
}

func TestUndoneScalingNamesTheCommand(t *testing.T) {
	s := sideBySide(t)
	s.Apply(canaryStack, "DEPLOY=replicas: 1").OK(t)
	s.Edit(t, "service", "scale", "--detach", s.Full("web")+"=3")
	s.AwaitStatus("the correction", func(status v1alpha1.StackStatus) bool {
		return slices.ContainsFunc(status.Warnings, func(w string) bool { return strings.Contains(w, "was corrected at") })
	})
	s.Stackop("status", s.Name).Exits(t, 0, "from 3 back to 1", "`stackop scale "+s.Name+" web=3`")
}

// The controllers are shared, so this has the swarm to itself.
func TestWithNoControllerEveryViewIsStale(t *testing.T) {
	s := alone(t)
	source, repo := s.NewSource(), serveRepo(t, s, "")
	commit := repo.Commit("Add web", gitserver.Files{"compose.yml": s.Compose(canaryStack)})
	source.Store(sourceSpec, repo.vars()...)
	source.Await(commit, v1alpha1.PhaseReady)
	scale := func(service string, n int) {
		s.Docker("service", "scale", "--detach", fmt.Sprint(service, "=", n)).OK(t)
	}
	scale(v1alpha1.ControllerService, 0)
	t.Cleanup(func() { scale(v1alpha1.ControllerService, replicas) })
	s.Lab.AwaitControllers(t, 0)
	s.Edit(t, "service", "update", "--detach", "--constraint-add", "node.id==none", "--update-order", "stop-first", s.Full("web"))
	s.AwaitRunning("web", 0)

	s.Stackop("status", s.Name, "--wait").Exits(t, 6, "stale")
	source.Run("status", "--wait").Exits(t, 6, "stale")
	source.Run("status", "-o", "json").Exits(t, 0, `"stale": true`)
	s.Stackop("source", "ls").Exits(t, 0, "stale")
	s.Stackop("status", s.Name).Exits(t, 0, "stale", "✗ web", "0/1")
	status := document[report.Status](t, s.Stackop("status", s.Name, "-o", "json"), 0)
	if web := status.Services[0]; !status.Stale || web.Running != 0 || web.Desired != 1 || web.Image != lab.Probe("1") {
		t.Errorf("the status is %+v, with %+v", status, web.Live)
	}
}
