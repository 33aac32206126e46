package load

import (
	"context"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
)

// FindMissedRequests looks for requests whose events were lost, and reports whether the snapshot is out of date.
// A retry or a rollback that went past one would deploy another revision than its author meant, and a
// person's count would be lost to it.
//
// It lists every config, so it does that once for each such action. checked is the index of the last, and is moved on.
func (l *Loader) FindMissedRequests(ctx context.Context, s *snapshot.Stack, checked *uint64) (found bool, err error) {
	newest := *checked
	for _, action := range s.Actions {
		verb := action.Request.Verb
		goesByTarget := verb == v1alpha1.VerbRetry || verb == v1alpha1.VerbRollback || verb == v1alpha1.VerbScale
		if goesByTarget && action.Phase() == "" {
			newest = max(newest, action.Index)
		}
	}
	if newest == *checked {
		return false, nil
	}
	missed, err := l.cache.Missed(ctx, Group(s.Name))
	if err != nil {
		return false, err
	}
	for _, request := range missed {
		l.cache.ConfigChanged(request.ID, request.Spec.Name, Group(s.Name))
	}
	*checked = newest
	return len(missed) > 0, nil
}
