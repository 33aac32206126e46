package manager_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/internal/manager"
)

func TestJobsHoldNoWorkerAndBringAPassWhenTheyEnd(t *testing.T) {
	w := newWorld(t)
	stall := func(ctx context.Context) (int, error) {
		w.scheduler.NewSignal().Wait(ctx)
		return 0, ctx.Err()
	}
	work := map[string]func(context.Context) (int, error){
		"x": func(context.Context) (int, error) { return 7, nil },
		"y": func(context.Context) (int, error) { panic("a bug") },
	}
	const stalling = "ABCDEFGHIJKLMNOPQRST" // more keys than there are workers
	for _, key := range stalling {
		work[string(key)] = stall
	}
	jobs, results := map[string]*manager.Job[int]{}, map[string]string{}
	w.start("c1", func(*manager.Manager) manager.Controller {
		return scripted(func(request manager.Request) (manager.Result, error) {
			// The key z has no job of its own, and waits for another's.
			key := strings.Replace(request.Key, "z", "A", 1)
			if jobs[key] == nil {
				jobs[key] = manager.Start(request, time.Minute, work[key])
			}
			if jobs[key].Done(request) {
				results[request.Key] = fmt.Sprint(jobs[key].Result())
			}
			return manager.Result{}, nil
		})
	})
	w.pass(time.Second)
	for _, key := range stalling + "zxy" {
		w.create(string(key), "x")
	}

	w.pass(time.Second)
	if len(results) != 2 || results["x"] != "7 <nil>" || !strings.Contains(results["y"], "a bug") {
		t.Errorf("while the other jobs stall, the results are %q", results)
	}
	w.pass(time.Minute)
	if len(results) != len(stalling)+3 || !strings.Contains(results["z"], "context") {
		t.Errorf("after the timeout, the results are %q", results)
	}
}
