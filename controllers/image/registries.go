package image

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/controllers/image/plan"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// registries puts one question at a time to a registry.
type registries struct {
	engine  engine.Engine
	clock   clock.PassiveClock
	metrics *metrics
}

// reply is an answer, and when its question was put.
type reply struct {
	plan.Answer
	asked time.Time
	// denied is set with a Failure that another login might cure.
	denied bool
}

// freshFor is how much longer the reply will do for an ask, with some time added. It is 0 of nil.
func (r *reply) freshFor(ask plan.Ask, now time.Time, extra time.Duration) time.Duration {
	switch {
	case r == nil || r.asked.Before(ask.NotBefore):
		return 0
	case ask.Topic == plan.Platforms && r.Failure == "":
		return ask.Interval // It cannot change, and asking again would count as a pull.
	default:
		return ask.Interval + extra - now.Sub(r.asked)
	}
}

// asking returns the work of a job. A registry's failure is part of the reply.
func (r registries) asking(key lookupKey) func(context.Context) (reply, error) {
	return func(ctx context.Context) (reply, error) {
		asked := r.clock.Now()
		answer, err := r.ask(ctx, key.Question, key.auth)
		r.metrics.countLookup(err)
		if err != nil {
			answer = plan.Answer{Failure: text.Line(err.Error()), Missing: errors.Is(err, engine.ErrNotFound)}
		}
		return reply{Answer: answer, asked: asked, denied: errors.Is(err, engine.ErrRefused)}, nil
	}
}

var errNoReader = engine.WrapError(engine.ErrUnknownOutcome,
	"this controller cannot ask registries itself", engine.ErrNoRegistry)

// ask goes through the engine for what only that can find out, since a registry counts it as a pull.
func (r registries) ask(ctx context.Context, q plan.Question, auth string) (answer plan.Answer, err error) {
	err = errNoReader
	if reader, ok := r.engine.(engine.RegistryReader); ok {
		switch q.Topic {
		case plan.Tags:
			answer.Tags, err = reader.ListTags(ctx, q.Image, auth)
		case plan.Digest:
			answer.Digest, err = reader.TagDigest(ctx, q.Image, auth)
		case plan.Platforms:
		}
	}
	// An engine has no call that lists tags.
	if q.Topic == plan.Tags || !errors.Is(err, engine.ErrNoRegistry) {
		return answer, err
	}
	image, err := r.engine.ResolveImage(ctx, q.Image, auth)
	return plan.Answer{Digest: image.Digest, Platforms: image.Platforms}, err
}
