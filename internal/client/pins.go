package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// stalePinsTimeout keeps a registry that is down from delaying a deploy that does not need it.
const stalePinsTimeout = 3 * time.Second

// PinReport is what is known of the tags that input leaves pinned.
type PinReport struct {
	// Warnings has one for each tag that has moved.
	Warnings []string
	// Unchecked are the tags that only a counted pull could have checked.
	Unchecked []string
}

// StalePins reports on the tags that the stable revision had pinned before a submission. If that stored no revision,
// it costs no pull.
func (c Client) StalePins(ctx context.Context, input Input, submission Submission) PinReport {
	if submission.StoredAs == "" {
		return c.stalePins(ctx, input, submission.Before, registryOnly)
	}
	return c.stalePins(ctx, input, submission.Before, engineIfUnreachable)
}

// StalePinsOfAdoption is StalePins for a rollout that adopted a stack, whose images had no pins until then.
// before and after are the stack's status on either side of the rollout. For any other rollout it returns nothing.
func (c Client) StalePinsOfAdoption(ctx context.Context, input Input, before, after *v1alpha1.StackStatus) []string {
	if !input.Stack.Adopt || (before != nil && before.Stable != "") {
		return nil
	}
	return c.stalePins(ctx, input, after, engineIfUnreachable).Warnings
}

func (c Client) stalePins(
	ctx context.Context, input Input, status *v1alpha1.StackStatus, source tagSource,
) (report PinReport) {
	if status == nil {
		return report
	}
	ctx, cancel := context.WithTimeout(ctx, stalePinsTimeout)
	defer cancel()
	services, _ := c.pinnedServices(ctx, input, status.Stable, v1alpha1.ImagesPinned)
	for _, tag := range c.movedTagsFrom(ctx, source, services, input.Logins) {
		switch {
		case tag.err == nil:
			report.Warnings = append(report.Warnings, fmt.Sprintf(
				"the tag %s has moved, and the old digest stays pinned for %s; "+
					"--resolve-image always deploys the new one",
				tag.reference, text.List(tag.services)))
		case source == registryOnly && errors.Is(tag.err, engine.ErrNoRegistry):
			report.Unchecked = append(report.Unchecked, tag.reference)
		}
	}
	return report
}

// movedUnderRefresh returns a tag whose move makes a new revision of unchanged input, if there is one.
func (c Client) movedUnderRefresh(
	ctx context.Context, input Input, record v1alpha1.RecordKey,
) (reference string, warnings []string, err error) {
	services, err := c.pinnedServices(ctx, input, record, v1alpha1.ImagesRefresh)
	for _, tag := range c.movedTags(ctx, services, input.Logins) {
		if tag.err == nil {
			return tag.reference, warnings, nil
		}
		warnings = append(warnings, fmt.Sprintf(
			"%s stays as it is, because the registry did not say whether it has moved: %v", tag.reference, tag.err))
	}
	return "", warnings, err
}

// pinnedServices returns the services of a Record to which input gives the same image reference, and this policy.
// It leaves out those that follow their image, or did: a tag that has moved says nothing of them.
func (c Client) pinnedServices(
	ctx context.Context, input Input, key v1alpha1.RecordKey, policy v1alpha1.ImagePolicy,
) ([]spec.Service, error) {
	if !slices.ContainsFunc(input.Stack.Services, func(s spec.Service) bool { return s.Images == policy }) {
		return nil, nil
	}
	record, err := c.record(ctx, input.Name, key)
	if record == nil {
		return nil, err
	}
	return slices.DeleteFunc(record.Services, func(pinned spec.Service) bool {
		want := input.Stack.Service(pinned.Name)
		return want == nil || want.Images != policy || want.Reference() != pinned.Reference() ||
			want.Follow != nil || pinned.Floor != ""
	}), nil
}
