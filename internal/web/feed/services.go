package feed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
)

const (
	// taskPoll is how often tasks are listed, since Swarm sends no events for them.
	taskPoll = 450 * time.Millisecond
	// watchLife is how long a stack's tasks are still listed after the last request for them.
	watchLife = 5 * time.Second
)

// watchedStacks are those that some tab shows.
type watchedStacks struct {
	mu     sync.Mutex
	stacks map[string]watch
	// changes counts the stacks that have come, and the changes to their statuses.
	changes uint64
}

type watch struct {
	asked  time.Time
	serial uint64
}

// add returns all the stacks that are watched, and the version of the reading that is new enough for this one.
func (w *watchedStacks) add(stack *Stack) (names []string, version uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.stacks, func(_ string, old watch) bool { return time.Since(old.asked) > watchLife })
	if w.stacks == nil {
		w.stacks = map[string]watch{}
	}
	known := w.stacks[stack.Stack].serial
	if known < stack.serial {
		w.changes++
	}
	w.stacks[stack.Stack] = watch{time.Now(), max(known, stack.serial)}
	return slices.Sorted(maps.Keys(w.stacks)), w.changes
}

// Services gives a stack's services and tasks. Those of all the stacks that are watched are listed together.
func (f *Feed) Services(ctx context.Context, stack *Stack) Reading[*snapshot.Index] {
	names, version := f.watched.add(stack)
	all := get(ctx, f, query[map[string]*snapshot.Index]{
		key: "services", version: version, maxAge: taskPoll,
		read: func(ctx context.Context) (map[string]*snapshot.Index, error) {
			return load.ServicesOfEach(ctx, f.client.Engine, f.nodes, names)
		},
	})
	if own := all.Value[stack.Stack]; own != nil {
		return Reading[*snapshot.Index]{Value: own, At: all.At, Err: all.Err}
	}
	return Reading[*snapshot.Index]{Err: all.Err}
}
