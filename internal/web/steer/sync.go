package steer

import (
	"cmp"
	"context"
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// SyncRequest is a Sync, as a person asks for it.
type SyncRequest struct {
	sourceapi.SyncSpec
	// Seen is the commit that the person was looking at.
	Seen string
}

// PreviewSync says what a Sync would do now.
func (s *Steerer) PreviewSync(ctx context.Context, request SyncRequest) (Preview, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sources, err := report.Sources(ctx, s.Client)
	if err != nil {
		return Preview{}, err
	}
	i := slices.IndexFunc(sources, func(source report.Source) bool { return source.Source == request.Source })
	if i < 0 {
		return Preview{}, ErrNotFound
	}
	if refusal, err := s.withoutControllers(ctx); err != nil || refusal != "" {
		return Preview{Refusal: refusal}, err
	}
	preview := decideSync(sources[i], request)
	preview.seal(manifest.EncodeSync(request.SyncSpec), sources[i].Config)
	return preview, nil
}

// SubmitSync is SubmitAction for a Sync.
func (s *Steerer) SubmitSync(
	ctx context.Context, request SyncRequest, shown string, by store.Provenance,
) (id string, preview Preview, err error) {
	by.Commit = request.Seen
	s.submit(ctx, func(ctx context.Context) {
		if preview, err = s.PreviewSync(ctx, request); err == nil && preview.allows(shown) {
			id, err = s.Client.SubmitSync(ctx, request.SyncSpec, by)
			err = unknownOutcome(err)
		}
	})
	return id, preview, err
}

func decideSync(source report.Source, request SyncRequest) Preview {
	switch {
	case request.Seen != source.Commit:
		return Preview{Refusal: "the Source has moved on to " + text.Commit(source.Commit) +
			" since you looked; go back, and look again"}
	case source.Phase == sourceapi.PhaseSuspended:
		return Preview{Refusal: "the Source is suspended; run `stackop source resume " + source.Source + "`"}
	case source.Phase == v1alpha1.PhaseInvalid:
		return Preview{Refusal: "the Source is Invalid: " + source.Message}
	}
	preview := Preview{Effects: []string{
		"The Source fetches " + cmp.Or(source.Ref, "its repository") + " now, and does not wait for its next poll.",
		"Each stack whose files have changed gets a revision, which is rolled out like any other.",
	}}
	for _, name := range request.Resubmit {
		if !slices.ContainsFunc(source.Stacks, func(stack report.SourceStack) bool { return stack.Stack == name }) {
			return Preview{Refusal: name + " is not a stack of this Source"}
		}
		preview.Risks = append(preview.Risks,
			name+" is submitted even if it has not changed in git. That undoes a rollback, a hotfix or a delete.")
	}
	return preview
}
