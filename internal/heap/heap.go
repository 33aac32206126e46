// Package heap tunes Go's collector for work that comes in bursts.
package heap

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/stackop/stackop/internal/parallel"
)

// Headrooms, in bytes. A controller's is the smaller, as what it keeps from a burst pins pages all over its heap.
const (
	ForCommand    = 16 << 20
	ForController = 4 << 20
)

const releaseInterval = 20 * time.Second

// ballast counts as live, and takes no memory because it is never touched.
var ballast atomic.Pointer[[]byte]

// AddHeadroom allows a fixed amount of garbage more, once. On a small heap the collector otherwise takes much of
// the time that a large stack needs. A higher GOGC would multiply the memory of a large heap too.
func AddHeadroom(bytes int) {
	if ballast.Load() == nil {
		ballast.Store(new(make([]byte, bytes)))
	}
}

// ReleaseAtRest keeps an idle process near the size of its live data, until ctx ends.
func ReleaseAtRest(ctx context.Context) {
	for parallel.Sleep(ctx, releaseInterval) == nil {
		debug.FreeOSMemory()
	}
}
