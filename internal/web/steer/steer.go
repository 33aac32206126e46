// Package steer says what an action would do, and stores it only if that is still what the person was shown.
// It is the only part of the page that writes to the swarm, and it creates only Actions and Syncs.
package steer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// timeout outlasts an election.
	timeout       = 45 * time.Second
	nothingStored = "nothing can be asked of them"
)

// ErrNotFound is for a stack or a Source that does not exist.
var ErrNotFound = errors.New("it does not exist")

// Verbs are those that the page offers. A stack is deleted only from the command line.
var Verbs = []v1alpha1.Verb{
	v1alpha1.VerbPromote, v1alpha1.VerbAbort, v1alpha1.VerbRetry, v1alpha1.VerbRollback,
	v1alpha1.VerbScale, v1alpha1.VerbHold, v1alpha1.VerbRelease,
}

// Preview is what a request would do.
type Preview struct {
	// Refusal is why it cannot be made. Effects are then empty.
	Refusal string
	// Effects and Risks are sentences. They must not change with time alone, as the Fingerprint covers them.
	Effects, Risks []string
	// Plan is a rollback's. Diff is from the revision in force to the one that is promoted or retried.
	Plan *report.Plan
	Diff *report.Diff
	// Fingerprint stands for the request, what it would be done to, and all that is said of it above.
	Fingerprint string
}

func (p *Preview) seal(request []byte, subject string) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", request, subject, p.Effects, p.Risks))
	p.Fingerprint = hex.EncodeToString(sum[:16])
}

// allows reports whether a person who was shown this fingerprint has agreed to the request.
func (p Preview) allows(shown string) bool { return p.Refusal == "" && shown == p.Fingerprint }

// Steerer reads the swarm afresh for each preview. It is safe for concurrent use.
type Steerer struct {
	Client client.Client
	// submitting makes two people's requests see each other.
	submitting sync.Mutex
}

// submit runs store to its end even if the tab is closed, so that no outcome is left unknown for that reason.
func (s *Steerer) submit(ctx context.Context, store func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	s.submitting.Lock()
	defer s.submitting.Unlock()
	store(ctx)
}

// withoutControllers is the refusal of a request that would wait, and take effect at some later time.
func (s *Steerer) withoutControllers(ctx context.Context) (refusal string, err error) {
	if err = s.Client.RequireLiveController(ctx, nothingStored); errors.Is(err, client.ErrNoController) {
		return err.Error(), nil
	}
	return "", err
}

func unknownOutcome(err error) error {
	if errors.Is(err, engine.ErrUnknownOutcome) {
		return fmt.Errorf("%w. It may still take effect, so look before you ask again", err)
	}
	return err
}
