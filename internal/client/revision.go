package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// storeRevision stores a manifest as the stack's next revision, and returns its config's ID and name.
//
// The name is a hash of the manifest and of the index of the request before it. So clients that submit the same
// input at the same time create one config between them, and all wait for that.
func (c Client) storeRevision(
	ctx context.Context, earlier requests, manifest []byte, labels map[string]string,
) (id, name string, err error) {
	after := earlier.lastIndex()
	sum := sha256.Sum256(fmt.Appendf(nil, "%d%s\n%s", after, labels[v1alpha1.LabelNow], manifest))
	config := swarm.ConfigSpec{
		Annotations: swarm.Annotations{
			Name:   configName(earlier.stack, hex.EncodeToString(sum[:])[:suffixLength]),
			Labels: labels,
		},
		Data: manifest,
	}
	for range attempts {
		id, err = c.createOnce(ctx, config)
		if !errors.Is(err, engine.ErrConflict) {
			break
		}
		existing, readErr := c.Engine.Config(ctx, config.Name)
		if readErr == nil && bytes.Equal(existing.Spec.Data, manifest) && store.Index(existing) > after {
			return existing.ID, config.Name, nil
		}
		config.Name = configName(earlier.stack, randomSuffix())
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot store the revision: %w", err)
	}
	return id, config.Name, nil
}

// NewestRevision returns the config ID of the revision that was stored last, even if it has no number or label yet.
func (c Client) NewestRevision(ctx context.Context, stack string) (id string, err error) {
	status, err := c.Status(ctx, stack)
	if err != nil {
		return "", err
	}
	stored, err := c.allRequests(ctx, stack, status)
	if err != nil {
		return "", err
	}
	newest := stored.newest()
	if newest.ID == "" || (status != nil && status.Marks.TargetIndex > newest.Index) {
		return "", fmt.Errorf("the newest revision of %s has been removed, so there is none to wait for", stack)
	}
	return newest.ID, nil
}
