package stack_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Two polls can count the same, though a pass between them saw a task that has since gone.
func TestTaskThatComesAndGoesBetweenTwoPollsIsNoticed(t *testing.T) {
	for offset := 8 * time.Second; offset < 11*time.Second; offset += 200 * time.Millisecond {
		t.Run(fmt.Sprint("stored after ", offset), func(t *testing.T) {
			w := newWorld(t)
			w.Push("job:brief", "MODE=job", "AFTER=7s")
			w.pass(offset)
			w.deploy(onFailure, "web", "job:brief", "", "")
			deployed := w.Now()
			w.awaitPhase(v1alpha1.PhaseDegraded, "exited 0")
			if took := w.Now().Sub(deployed); took > 30*time.Second {
				t.Errorf("the lost task was noticed after %s", took)
			}
		})
	}
}

// passCounter counts the reads that start a pass.
type passCounter struct {
	engine.Engine
	passes *int
}

func (c passCounter) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	*c.passes++
	return c.Engine.Services(ctx, filter)
}

func TestPollsStartNoPassOverAStackAtRest(t *testing.T) {
	w := newWorld(t)
	passes := 0
	w.engine = passCounter{w.engine, &passes}
	w.restart()
	for _, tag := range []string{"1", "2"} {
		w.deploy(`
			services:
			  web: {image: "app:$1", deploy: {replicas: 2}}
			  agent: {image: "app:$1", deploy: {mode: global}}
			  migrate: {image: "job:$1", deploy: {mode: replicated-job}}
			  prepare: {image: "job:$1", deploy: {mode: global-job}}`, tag)
	}
	w.pass(time.Minute)
	passes = 0
	if w.pass(2 * time.Minute); passes > 0 {
		t.Errorf("%d passes ran", passes)
	}
}
