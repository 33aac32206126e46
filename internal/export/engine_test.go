package export

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/test/lab"
)

func TestTheStockCLITakesAnExportWithNoRestart(t *testing.T) {
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1")
	s := l.NewStack(t)
	// Its key would be "front", like that of the stack's own network.
	l.Docker("network", "create", "-d", "overlay", "front").OK(t)
	l.WithEnv("PROBE="+lab.Probe("1"), "OUTSIDE=front").In(".").Docker("stack", "deploy", "-c", "testdata/rich.yml", s.Name).OK(t)
	s.Docker("service", "update", "-q", "--force", "--update-monitor=1ms", "--label-add", "stackop.spec-hash=x", s.Full("bare")).OK(t)
	for _, service := range []string{"web", "bare", "agent"} {
		s.AwaitRunning(service, 1)
	}
	allTasks := func() (ids []string) {
		for _, service := range []string{"web", "bare", "agent", "once", "migrate"} {
			ids = append(ids, lab.IDs(s.Tasks(service))...)
		}
		return ids
	}
	before, tasks := s.Services(), allTasks()
	l.PushProbeAs(t, lab.Probe("1"), "moved")

	snap, err := load.Once(t.Context(), l.Engine(t), s.Name)
	if err != nil {
		t.Fatal(err)
	}
	file, warnings, err := Compose(snap)
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "x-jobs") || strings.Contains(string(file), "stackop") {
		t.Fatalf("error %v, warnings %q, file:\n%s", err, warnings, file)
	}
	s.WithStdin(string(file)).Docker("stack", "deploy", "-c", "-", s.Name).OK(t)

	ours := cmpopts.IgnoreMapEntries(func(key, _ string) bool { return key == "stackop.spec-hash" || key == "com.docker.stack.image" })
	for name, now := range s.Services() {
		if diff := cmp.Diff(before[name].Spec, now.Spec, ours); diff != "" {
			t.Errorf("%s (-before +after):\n%s", name, diff)
		}
	}
	lab.Throughout(t, 2*time.Second, "Swarm makes no task", func() error {
		if diff := cmp.Diff(tasks, allTasks()); diff != "" {
			return fmt.Errorf("(-before +now):\n%s", diff)
		}
		return nil
	})
	if state := s.Tasks("once")[0].Status.State; state != swarm.TaskStateComplete {
		t.Errorf("the one-shot is %s", state)
	}
}
