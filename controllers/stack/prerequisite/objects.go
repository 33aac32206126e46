package prerequisite

import (
	"fmt"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// AdoptedObjectWarnings say if a config or a secret of `docker stack deploy`, which is kept for its content, differs
// from the manifest's in anything else. Any other object gets a new name when a setting changes.
func AdoptedObjectWarnings(snap *snapshot.Stack, object spec.Object) []string {
	live := snap.Objects[snapshot.ObjectName{Kind: object.Kind, Name: object.Stock}]
	want, known := snap.Objects[snapshot.ObjectName{Kind: object.Kind, Name: object.Content}]
	if inline := object.Inline; inline != nil {
		want, known = snapshot.Object{Labels: inline.Labels}, true
	}
	var differing settings
	differing.compareLabels(live.Labels, want.Labels)
	if !known || len(differing) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s %s was adopted as it is, and differs in %s; "+
		"give it a new `name` to have it replaced, which restarts its services",
		object.Kind, object.Stock, text.List(differing))}
}
