package load

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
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
	waits map[waitKey]*wait
	swept time.Time
}

type question struct{ reference, auth string }

type asking struct {
	began  time.Time
	done   chan struct{}
	answer record.Answer
	// answered stays false if the pass that asked has panicked or run out of time. The others then ask for themselves.
	answered bool
}

func newImages(e engine.Engine, c clock.PassiveClock, parallelism int) *images {
	return &images{
		engine: e, clock: c, parallelism: parallelism, asked: map[question]*asking{}, waits: map[waitKey]*wait{},
	}
}

// resolve answers every reference from a question that was put after notBefore.
func (x *images) resolve(
	ctx context.Context, references []string, auth func(string) string, notBefore time.Time,
) (map[string]record.Answer, error) {
	found := make([]record.Answer, len(references))
	parallel.Each(len(references), x.parallelism, func(i int) {
		found[i] = x.ask(ctx, question{references[i], auth(references[i])}, notBefore)
	})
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
		maps.DeleteFunc(x.waits, func(_ waitKey, w *wait) bool { return now.Sub(w.since) > answerLife })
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
		if a.answered {
			return a.answer
		}
	} else {
		defer close(a.done)
	}
	var answer record.Answer
	var err error
	if answer.Image, err = x.engine.ResolveImage(ctx, q.reference, q.auth); err != nil {
		answer.Failure = text.Line(err.Error())
		answer.Missing = errors.Is(err, engine.ErrNotFound)
		answer.Transient = engine.MayAnswerLater(err)
		answer.Denied = errors.Is(err, engine.ErrRefused)
	}
	if !shared {
		a.answer, a.answered = answer, ctx.Err() == nil
	}
	return answer
}
