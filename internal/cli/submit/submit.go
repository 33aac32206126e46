// Package submit stores what a user asks for: revisions, with the configs and
// secrets that they need, and actions. It only ever creates.
package submit

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// attempts bounds the tries at one write. A try that gets no answer can take 20 s, as long as an election.
	attempts = 5

	maxConfigName = 64
	suffixLength  = 10
)

func labels(kind v1alpha1.Kind, stack string) map[string]string {
	return map[string]string{v1alpha1.LabelKind: string(kind), v1alpha1.LabelStack: stack}
}

// nameOf has a dot in it, which keeps it clear of names like shop-v2 that people give their own revisions.
func nameOf(stack, suffix string) string {
	return stack[:min(len(stack), maxConfigName-len(suffix)-len("."))] + "." + suffix
}

func randomSuffix() string {
	return strings.ToLower(rand.Text()[:suffixLength])
}

// create makes a config once, even if an answer is lost: a try that timed out
// may have committed, and then the next one meets its name.
func create(ctx context.Context, e engine.Engine, config swarm.ConfigSpec) (id string, err error) {
	unanswered := false
	for range attempts {
		if id, err = e.CreateConfig(ctx, config); !errors.Is(err, engine.ErrUnknownOutcome) || ctx.Err() != nil {
			break
		}
		unanswered = true
	}
	if unanswered && errors.Is(err, engine.ErrConflict) {
		existing, readErr := e.Config(ctx, config.Name)
		if readErr != nil {
			return "", readErr
		}
		if bytes.Equal(existing.Spec.Data, config.Data) {
			return existing.ID, nil
		}
	}
	return id, err
}
