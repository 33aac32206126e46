//go:build !race

package sim_test

// This file has the sabotages of followed images.

import (
	"context"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
	"github.com/stackop/stackop/test/sim"
)

var followSabotages = []featureSabotage{
	{"a service gets its line back", sim.MovedDown, onEngine(restoreLines)},
	{"every failure reads as a failed pull", sim.OfferedAgain, onEngine(blamePulls)},
	{"minAge is not read", sim.Ineligible, misreadData(`minAge: \d+s`, "minAge: 0s")},
	{"an offer that is Ready is made again", sim.OfferedTwice, onEngine(repeatOffers)},
	{"only a stack's first manifest is seen", sim.OverAPerson, onEngine(hideLaterManifests)},
	{"only one tag is listed", sim.NotFollowed, listOneTag},
}

func restoreLines(e engine.Engine) engine.Engine { return restoringLines{e} }

type restoringLines struct{ engine.Engine }

func (e restoringLines) UpdateService(
	ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string,
) error {
	err := e.Engine.UpdateService(ctx, id, v, s, auth)
	line := s.Labels[v1alpha1.LabelImage]
	if err != nil || isCanary(&s) || strings.HasPrefix(s.TaskTemplate.ContainerSpec.Image, line) {
		return err
	}
	live, _ := findService(ctx, e, func(other swarm.Service) bool { return other.ID == id })
	s = spec.Clone(s)
	s.TaskTemplate.ContainerSpec.Image = line
	return e.Engine.UpdateService(ctx, id, live.Version, s, auth)
}

func blamePulls(e engine.Engine) engine.Engine {
	const pullFailure = "; task rejected: No such image"
	blame := func(cause *string) {
		if store.FailedService(*cause) != "" && !strings.HasSuffix(*cause, pullFailure) {
			*cause += pullFailure
		}
	}
	return misreadStatus(e, func(status *v1alpha1.StackStatus) {
		for i := range status.Revisions {
			blame(&status.Revisions[i].Cause)
		}
		if status.Rollout != nil {
			blame(&status.Rollout.Failure)
		}
	})
}

func repeatOffers(e engine.Engine) engine.Engine { return repeatingOffers{e} }

type repeatingOffers struct{ engine.Engine }

func (e repeatingOffers) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	err := e.Engine.LabelConfig(ctx, config, labels)
	if err != nil || labels[v1alpha1.LabelFollows] == "" || labels[v1alpha1.LabelPhase] != string(v1alpha1.PhaseReady) {
		return err
	}
	ready := store.Revision{Config: config}
	number, _ := strconv.Atoi(labels[v1alpha1.LabelRevision])
	for service, image := range ready.Offer() {
		_, err = e.CreateConfig(ctx, ready.Follow(labels[v1alpha1.LabelStack], number, []string{service}, tags.Split(image)))
	}
	return err
}

func hideLaterManifests(e engine.Engine) engine.Engine {
	return misread{Engine: e, config: func(config *swarm.Config) {
		if name := config.Spec.Name; strings.Contains(name, ".manifest-") && !strings.HasSuffix(name, "-1") {
			config.Spec.Data = []byte("someone else's")
		}
	}}
}

func listOneTag(r *sim.Replica) { r.Registry = listingOneTag{r.Registry} }

type listingOneTag struct{ engine.RegistryReader }

func (r listingOneTag) ListTags(ctx context.Context, repository, auth string) ([]string, error) {
	listed, err := r.RegistryReader.ListTags(ctx, repository, auth)
	return listed[:min(len(listed), 1)], err
}
