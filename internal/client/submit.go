package client

import (
	"context"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Input is a stack to deploy.
type Input struct {
	*bundle.Bundle
	// Logins are sealed and stored for the controllers. They may be nil.
	Logins Logins
	// By says who deploys it, and why.
	By store.Provenance
	// Now leaves out the soak, steps, bake and approval.
	Now bool
}

// revisionLabels are those with which the input is stored. They are no part of its identity.
func (i Input) revisionLabels() map[string]string {
	labels := i.By.Labels(v1alpha1.KindStack, i.Name)
	if i.Now {
		labels[v1alpha1.LabelNow] = "true"
	}
	if i.DecryptedLabel != "" {
		labels[v1alpha1.LabelDecrypted] = i.DecryptedLabel
	}
	return labels
}

// Submission is what Submit did.
type Submission struct {
	// RevisionID is the config ID of the revision to follow.
	RevisionID string
	// StoredAs is the name of that config, or empty if the input equals the newest revision and none was stored.
	StoredAs string
	// MovedTag is set if the input equals the newest revision, and a new one was stored because this tag has moved.
	MovedTag string
	// Missing is set if the input equals the revision in force, and a new one was stored to bring these services back.
	Missing []string
	// Retry is set if the input equals the newest revision, and that has Failed. It is the action that would try it
	// again. Submit leaves it to the caller whether to submit it.
	Retry *v1alpha1.ActionSpec
	// Hurry is the same for input with Now that equals the revision in flight.
	Hurry *v1alpha1.ActionSpec
	// Source names the one that the stack's last revision came from, if any.
	Source string
	// Before is the stack's status from before the submission, or nil if it had none.
	Before   *v1alpha1.StackStatus
	Warnings []string
}

// Submit stores input as its stack's next revision, unless it equals the newest one. It does not wait for the
// rollout. With an error, the Submission says what had been done by then.
func (c Client) Submit(ctx context.Context, input Input) (Submission, error) {
	packed, err := manifest.Pack(input.Manifest)
	if err != nil {
		return Submission{}, err
	}
	// These are stored for unchanged input too: a login may have been renewed, or an object removed.
	if err := secrets.Publish(ctx, c.Engine, input.Name, secrets.Credentials(input.Logins)); err != nil {
		return Submission{}, err
	}
	if err := c.StoreContent(ctx, input.Bundle); err != nil {
		return Submission{}, err
	}
	earlier, err := c.requestsBefore(ctx, input.Name, packed)
	if err != nil {
		return Submission{}, err
	}

	submission := Submission{Before: earlier.status, Source: earlier.newest().Provenance().Source}
	if newest, unchanged := earlier.unchanged(packed); unchanged {
		submission.MovedTag, submission.Warnings, err = c.movedUnderRefresh(ctx, input, newest.Record)
		if err != nil {
			return submission, err
		}
		var abandoned bool
		if newest.Phase == v1alpha1.PhaseReady {
			if submission.Missing, err = c.missingServices(ctx, input.Stack, earlier.status); err != nil {
				return submission, err
			}
			// Without a revision of its own, the stack would be reported for good as one that has lost its Source.
			if abandoned, err = c.isRemovedSource(ctx, submission.Source); err != nil {
				return submission, err
			}
		}
		if abandoned {
			submission.Source = ""
		} else if submission.MovedTag == "" && len(submission.Missing) == 0 {
			submission.RevisionID = newest.ID
			submission.Retry, submission.Hurry = retryIfFailed(input, newest), hurryIfAsked(input, newest)
			return submission, nil
		}
	}
	submission.RevisionID, submission.StoredAs, err = c.storeRevision(ctx, earlier, packed, input.revisionLabels())
	if err != nil {
		return submission, err
	}
	return submission, c.secureContent(ctx, input.Bundle, submission.RevisionID, earlier.status != nil)
}

func (c Client) isRemovedSource(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	configs, err := c.Source(ctx, name)
	_, exists := configs.InForce()
	return !exists, err
}

func retryIfFailed(input Input, revision v1alpha1.RevisionStatus) *v1alpha1.ActionSpec {
	if revision.Phase != v1alpha1.PhaseFailed {
		return nil
	}
	return &v1alpha1.ActionSpec{Stack: input.Name, Verb: v1alpha1.VerbRetry, Revision: revision.Number, Now: input.Now}
}

func hurryIfAsked(input Input, revision v1alpha1.RevisionStatus) *v1alpha1.ActionSpec {
	if !input.Now || revision.Now || (revision.Phase != "" && !revision.Phase.InFlight()) {
		return nil
	}
	return &v1alpha1.ActionSpec{Stack: input.Name, Verb: v1alpha1.VerbPromote, Revision: revision.Number, Now: true}
}
