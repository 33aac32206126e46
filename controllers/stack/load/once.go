package load

import (
	"context"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Once takes a snapshot with no cache and no events, for a command that looks
// once. It finds only the manifests that carry the stack's label.
func Once(ctx context.Context, e engine.Engine, stack string) (*snapshot.Stack, error) {
	return snapshot.NewMirror(e, clock.RealClock{}).ReadOnce(ctx, stack)
}
