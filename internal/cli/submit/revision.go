package submit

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

// Revision stores a manifest as the stack's next revision, and returns its config's ID and name.
//
// The name follows from the manifest and from what came before it, so applies
// of the same input at the same time meet at one config, and all wait for that.
func Revision(ctx context.Context, e engine.Engine, standing Standing, manifest []byte) (id, name string, err error) {
	after := standing.lastIndex()
	sum := sha256.Sum256(fmt.Appendf(nil, "%d\n%s", after, manifest))
	config := swarm.ConfigSpec{
		Annotations: swarm.Annotations{
			Name:   nameOf(standing.Stack, hex.EncodeToString(sum[:])[:suffixLength]),
			Labels: labels(v1alpha1.KindStack, standing.Stack),
		},
		Data: manifest,
	}
	for range attempts {
		if id, err = create(ctx, e, config); !errors.Is(err, engine.ErrConflict) {
			break
		}
		if twin, readErr := e.Config(ctx, config.Name); readErr == nil && bytes.Equal(twin.Spec.Data, manifest) && store.Index(twin) > after {
			return twin.ID, config.Name, nil
		}
		config.Name = nameOf(standing.Stack, randomSuffix())
	}
	if err != nil {
		return "", "", fmt.Errorf("store the revision: %w", err)
	}
	return id, config.Name, nil
}
