package load

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// answerLife only bounds memory. Whether an answer can be used is decided by when it was asked for.
const answerLife = 5 * time.Minute

// images asks registries for digests. Stacks that arrive together share each answer.
type images struct {
	engine      engine.Engine
	clock       clock.PassiveClock
	parallelism int

	mu    sync.Mutex
	asked map[question]*asking
	swept time.Time
}

type question struct{ reference, auth string }

type asking struct {
	began  time.Time
	done   chan struct{}
	answer record.Answer
}

func newImages(e engine.Engine, c clock.PassiveClock, parallelism int) *images {
	return &images{engine: e, clock: c, parallelism: parallelism, asked: map[question]*asking{}}
}

// resolve answers every reference from a question that was put after notBefore.
func (x *images) resolve(ctx context.Context, references []string, auth func(string) string, notBefore time.Time) (map[string]record.Answer, error) {
	found := make([]record.Answer, len(references))
	var group sync.WaitGroup
	lanes := min(x.parallelism, len(references))
	for lane := range lanes {
		ask := func() {
			for i := lane; i < len(references); i += lanes {
				found[i] = x.ask(ctx, question{references[i], auth(references[i])}, notBefore)
			}
		}
		if lanes == 1 {
			ask()
		} else {
			group.Go(ask)
		}
	}
	group.Wait()
	answers := make(map[string]record.Answer, len(references))
	for i, reference := range references {
		answers[reference] = found[i]
	}
	// Our own shutdown must not be recorded as the registry's silence.
	return answers, ctx.Err()
}

func (x *images) ask(ctx context.Context, q question, notBefore time.Time) record.Answer {
	x.mu.Lock()
	now := x.clock.Now()
	if now.Sub(x.swept) > answerLife {
		x.swept = now
		maps.DeleteFunc(x.asked, func(_ question, a *asking) bool { return now.Sub(a.began) > answerLife })
	}
	a := x.asked[q]
	shared := a != nil && a.began.After(notBefore)
	if !shared {
		a = &asking{began: now, done: make(chan struct{})}
		x.asked[q] = a
	}
	x.mu.Unlock()

	if shared {
		<-a.done
		return a.answer
	}
	defer close(a.done)
	var err error
	if a.answer.Image, err = x.engine.ResolveImage(ctx, q.reference, q.auth); err != nil {
		a.answer.Failure = err.Error()
	}
	return a.answer
}
