package lab

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
)

// write is one change to an object in the swarm's store.
type write struct {
	kind     events.Type
	action   events.Action
	id, name string
	// at is the leader's time of a create or an update, which every manager reports alike. A removal has none.
	at int64
}

// writeLog has every write of a lab. It listens to all managers, so that a test may kill any of them.
type writeLog struct {
	mu sync.Mutex
	// heard has the time of each write.
	heard map[write]int64
}

func followWrites(ctx context.Context, managers []*Node) *writeLog {
	log := &writeLog{heard: map[write]int64{}}
	// A stream starts with the recent events, so none is lost while it opens.
	since := strconv.FormatInt(time.Now().Unix(), 10)
	for _, manager := range managers {
		go func() {
			for ; ctx.Err() == nil; time.Sleep(pollInterval) {
				log.follow(ctx, manager, since)
			}
		}()
	}
	return log
}

// follow returns when the stream ends.
func (l *writeLog) follow(ctx context.Context, manager *Node, since string) {
	api, err := manager.api()
	if err != nil {
		return
	}
	messages, ended := api.Events(ctx, events.ListOptions{Since: since, Filters: filters.NewArgs(filters.Arg("scope", "swarm"))})
	for {
		select {
		case <-ended:
			return
		case message := <-messages:
			l.add(message)
		}
	}
}

func (l *writeLog) add(message events.Message) {
	w := write{message.Type, message.Action, message.Actor.ID, message.Actor.Attributes["name"], message.TimeNano}
	if w.action == events.ActionRemove {
		w.at = 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard[w] = cmp.Or(l.heard[w], message.TimeNano)
}

// of returns the writes to a stack's objects, oldest first. Each has the stack's name in its own.
func (l *writeLog) of(stack string) []write {
	l.mu.Lock()
	defer l.mu.Unlock()
	var writes []write
	for w := range l.heard {
		if strings.Contains(w.name, stack) {
			writes = append(writes, w)
		}
	}
	slices.SortFunc(writes, func(a, b write) int { return cmp.Compare(l.heard[a], l.heard[b]) })
	return writes
}
