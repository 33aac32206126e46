package load

import (
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Index groups configs by the name of their stack. The empty name stands for the requests that name none.
var Index = cache.Index{Name: "stack", Classify: classify, KeyOfName: stackOfName}

// Group is the cache's group for a stack.
func Group(stack string) cache.Group { return cache.Group{Index: Index.Name, Key: stack} }

func classify(config swarm.Config) (cache.Class, bool) {
	class := store.Classify(config)
	isRequest := class.Kind == v1alpha1.KindStack || class.Kind == v1alpha1.KindAction
	return cache.Class{
		Key: class.Stack, Kind: class.Kind,
		Unanswered: isRequest && !store.Placed(config),
		DropData:   class.Kind == v1alpha1.KindContent,
	}, isRequest || (class.Kind != "" && class.Stack != "")
}

// stackOfName spares every replica a read of each stack's busiest objects.
func stackOfName(name string) (string, bool) {
	for _, prefix := range []string{v1alpha1.StatusNamePrefix, v1alpha1.LeasesNamePrefix} {
		if stack, found := strings.CutPrefix(name, prefix); found {
			return stack, true
		}
	}
	return store.StackOfRecord(name)
}
