package sim

import (
	"math/rand/v2"
	"time"
)

// dice is one stream of chance. Each part of a run has its own, so that a
// controller that makes one more call does not change what the users do.
type dice struct{ *rand.Rand }

const (
	storyStream = iota
	setupStream
	userStream
	mishapStream
	callStream
	legacyStream
	trafficStream
)

func newDice(seed, stream uint64) dice {
	return dice{rand.New(rand.NewPCG(seed, stream))}
}

func (d dice) percent(p float64) bool { return d.Float64()*100 < p }

// between returns a whole number of milliseconds, to keep traces readable.
func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)+1))).Round(time.Millisecond)
}

func pick[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }
