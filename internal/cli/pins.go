package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/submit"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// stalePinsTimeout keeps a registry that is down from delaying a deploy that does not need it.
const stalePinsTimeout = 3 * time.Second

// stalePins warns of the tags that have moved and that this input will not follow.
func (a application) stalePins(ctx context.Context, state *v1alpha1.StackStatus) (warnings []string) {
	if state == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stalePinsTimeout)
	defer cancel()
	tags, _ := a.movedTags(ctx, state.Stable, v1alpha1.ImagesPinned)
	for _, tag := range tags {
		if tag.Unanswered == nil {
			warnings = append(warnings, fmt.Sprintf("the tag %s has moved, and the old digest stays pinned for %s; --resolve-image always deploys the new one",
				tag.Reference, text.List(tag.Services)))
		}
	}
	return warnings
}

// movedUnderRefresh names a tag whose move makes a new revision of unchanged input, if there is one.
func (a application) movedUnderRefresh(ctx context.Context, record v1alpha1.RecordKey) (reference string, err error) {
	tags, err := a.movedTags(ctx, record, v1alpha1.ImagesRefresh)
	for _, tag := range tags {
		if tag.Unanswered == nil {
			return tag.Reference, nil
		}
		a.warn(fmt.Sprintf("%s stays as it is, because the registry did not say whether it has moved: %v", tag.Reference, tag.Unanswered))
	}
	return "", err
}

// movedTags looks at the services of a record whose image the input names alike, under one policy.
func (a application) movedTags(ctx context.Context, key v1alpha1.RecordKey, policy v1alpha1.ImagePolicy) ([]submit.MovedTag, error) {
	wanted := a.loaded.Stack
	if !slices.ContainsFunc(wanted.Services, func(s spec.Service) bool { return s.Images == policy }) {
		return nil, nil
	}
	record, err := submit.ReadRecord(ctx, a.swarm, a.loaded.Name, key)
	if record == nil {
		return nil, err
	}
	services := slices.DeleteFunc(record.Services, func(pinned spec.Service) bool {
		want := wanted.Service(pinned.Name)
		return want == nil || want.Images != policy || want.Reference() != pinned.Reference()
	})
	return submit.MovedTags(ctx, a.swarm, services, a.logins.authFor), nil
}
