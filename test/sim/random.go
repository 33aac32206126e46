package sim

import (
	"math/rand/v2"
	"time"
)

// random is one stream of random numbers. Each part of a run has its own, so that a
// controller that makes one more call does not change what the users do.
type random struct{ *rand.Rand }

type stream uint64

const (
	storyStream stream = iota
	setupStream
	userStream
	faultStream
	callStream
	adoptionStream
	trafficStream
	exclusiveStream
	sourceStream
	gitUserStream
	gitFaultStream
	followChoiceStream
	followStream
	registryStream
	strategyStream
	incidentStream
	onCallStream
)

// of returns the stream's counterpart for the stack at a position.
func (s stream) of(position int) stream { return s + stream(position)<<8 }

func newRandom(seed uint64, s stream) random {
	return random{rand.New(rand.NewPCG(seed, uint64(s)))}
}

func (r random) percent(p float64) bool { return r.Float64()*100 < p }

// between returns a whole number of milliseconds, to keep traces readable.
func (r random) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(r.Int64N(int64(most-least)+1))).Round(time.Millisecond)
}

func pick[T any](r random, items ...T) T { return items[r.IntN(len(items))] }
