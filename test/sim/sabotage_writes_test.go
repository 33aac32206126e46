//go:build !race

package sim_test

// This file has the sabotages that write something other than what a controller asked for.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

const labelWeight = "traefik.http.services.web.loadbalancer.server.weight"

// miswrite edits each spec of a service on its way to the swarm.
type miswrite struct {
	engine.Engine
	edit func(*swarm.ServiceSpec)
}

func (e miswrite) CreateService(ctx context.Context, s swarm.ServiceSpec, auth string) (string, error) {
	s = spec.Clone(s)
	e.edit(&s)
	return e.Engine.CreateService(ctx, s, auth)
}

func (e miswrite) UpdateService(
	ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string,
) error {
	s = spec.Clone(s)
	e.edit(&s)
	return e.Engine.UpdateService(ctx, id, v, s, auth)
}

func startDatabasesFirst(e engine.Engine) engine.Engine {
	return miswrite{e, func(s *swarm.ServiceSpec) {
		if strings.HasSuffix(s.Name, "_db") && s.UpdateConfig != nil {
			s.UpdateConfig.Order = swarm.UpdateOrderStartFirst
		}
	}}
}

func exposeCanaries(e engine.Engine) engine.Engine {
	return miswrite{e, func(s *swarm.ServiceSpec) { delete(s.Labels, "traefik.enable") }}
}

// doubleWeights leaves a canary without steps alone. It has the stable weight, and would be corrected for ever.
func doubleWeights(e engine.Engine) engine.Engine {
	const stableWeight = 100
	return miswrite{e, func(s *swarm.ServiceSpec) {
		if weight, err := strconv.Atoi(s.Labels[labelWeight]); err == nil && isCanary(s) && weight < stableWeight {
			s.Labels[labelWeight] = strconv.Itoa(2 * weight)
		}
	}}
}

// keepFirstWeight stores each later weight of a canary in a label that no proxy reads, and shows it as the weight.
func keepFirstWeight(e engine.Engine) engine.Engine {
	const labelMeant = "sabotage.weight"
	first := map[string]string{}
	showMeant := func(s *swarm.Service) {
		if meant := s.Spec.Labels[labelMeant]; meant != "" {
			s.Spec.Labels[labelWeight] = meant
			delete(s.Spec.Labels, labelMeant)
		}
	}
	return miswrite{misread{Engine: e, service: showMeant}, func(s *swarm.ServiceSpec) {
		switch weight := s.Labels[labelWeight]; {
		case !isCanary(s):
		case weight == "" || first[s.Name] == "":
			first[s.Name] = weight
		default:
			s.Labels[labelMeant], s.Labels[labelWeight] = weight, first[s.Name]
		}
	}}
}

// findService reads one service afresh.
func findService(ctx context.Context, e engine.Engine, test func(swarm.Service) bool) (swarm.Service, bool) {
	services, _ := e.Services(ctx, engine.Filter{})
	if i := slices.IndexFunc(services, test); i >= 0 {
		return services[i], true
	}
	return swarm.Service{}, false
}

// resending sends an update of a service again, with whatever version the service has by then.
type resending struct {
	engine.Engine
	when func(s *swarm.ServiceSpec, err error) bool
}

func (e resending) UpdateService(
	ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string,
) error {
	err := e.Engine.UpdateService(ctx, id, v, s, auth)
	if !e.when(&s, err) {
		return err
	}
	live, _ := findService(ctx, e, func(other swarm.Service) bool { return other.ID == id })
	return e.Engine.UpdateService(ctx, id, live.Version, s, auth)
}

func withoutVersionCheck(e engine.Engine) engine.Engine {
	return resending{e, func(_ *swarm.ServiceSpec, err error) bool { return errors.Is(err, engine.ErrConflict) }}
}

func repeatOneShots(e engine.Engine) engine.Engine {
	return resending{e, func(s *swarm.ServiceSpec, _ error) bool { return isMigration(&s.TaskTemplate) }}
}

func removeStableWithCanary(e engine.Engine) engine.Engine { return removingBoth{e} }

type removingBoth struct{ engine.Engine }

func (e removingBoth) RemoveService(ctx context.Context, id string) error {
	canary, _ := findService(ctx, e, func(s swarm.Service) bool { return s.ID == id })
	stable, found := findService(ctx, e, func(s swarm.Service) bool { return s.Spec.Name+"-canary" == canary.Spec.Name })
	err := e.Engine.RemoveService(ctx, id)
	if err != nil || !found {
		return err
	}
	return e.Engine.RemoveService(ctx, stable.ID)
}

func stopStableWithCanary(e engine.Engine) engine.Engine { return stoppingBoth{e} }

type stoppingBoth struct{ engine.Engine }

func (e stoppingBoth) UpdateService(
	ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string,
) error {
	err := e.Engine.UpdateService(ctx, id, v, s, auth)
	stable, found := findService(ctx, e, func(other swarm.Service) bool { return other.Spec.Name+"-canary" == s.Name })
	if err != nil || !found || !spec.Stopped(s) {
		return err
	}
	return e.Engine.UpdateService(ctx, stable.ID, stable.Version, spec.Stop(stable.Spec), "")
}

func keepNetworks(e engine.Engine) engine.Engine { return keepingNetworks{e} }

type keepingNetworks struct{ engine.Engine }

func (keepingNetworks) RemoveNetwork(context.Context, string) error {
	return engine.NewError(engine.ErrRefused, "not today")
}

func writeAtEachPoll(prefix string) func(engine.Engine) engine.Engine {
	return func(e engine.Engine) engine.Engine { return writingAtPolls{e, prefix} }
}

type writingAtPolls struct {
	engine.Engine
	prefix string
}

func (e writingAtPolls) ServiceCounts(ctx context.Context) ([]engine.ServiceCount, error) {
	configs, _ := e.Configs(ctx, engine.Filter{NamePrefixes: []string{e.prefix}})
	for _, config := range configs {
		_ = e.LabelConfig(ctx, config, config.Spec.Labels) // Another replica's poll may have come first.
	}
	return e.Engine.ServiceCounts(ctx)
}

// withoutLeases stores each lease under a name that no replica has, and shows it under the holder's own.
func withoutLeases(e engine.Engine) engine.Engine {
	return unleased{misread{Engine: e, config: func(config *swarm.Config) {
		config.Spec.Labels = withHolders(config.Spec.Labels, reown)
	}}}
}

type unleased struct{ engine.Engine }

func disown(holder string) string { return "not-" + holder }
func reown(holder string) string  { return strings.TrimPrefix(holder, "not-") }

func (e unleased) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
	config.Labels = withHolders(config.Labels, disown)
	return e.Engine.CreateConfig(ctx, config)
}

func (e unleased) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	return e.Engine.LabelConfig(ctx, config, withHolders(labels, disown))
}

func withHolders(labels map[string]string, rename func(string) string) map[string]string {
	labels = maps.Clone(labels)
	for key, value := range labels {
		if strings.HasPrefix(key, v1alpha1.LabelLeasePrefix) {
			labels[key] = rename(value)
		}
	}
	return labels
}

// withoutCommit leaves web's promotion out of the Status, and holds its write up until
// the Status next changes. With no commit to wait behind, an abort or a newer revision gets there first.
func withoutCommit(e engine.Engine) engine.Engine { return &uncommitted{Engine: e} }

type uncommitted struct {
	engine.Engine
	// stack is the one whose promotion was left out, and heldUp sends the write.
	stack  string
	heldUp func(context.Context) error
}

var errHeldUp = engine.NewError(engine.ErrUnknownOutcome, "held up")

func (e *uncommitted) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	before := store.StatusOf(config).State
	after := store.StatusOf(swarm.Config{Spec: store.Labelled(config.Spec.Name, labels)}).State
	stack := labels[v1alpha1.LabelStack]
	if before == nil || after == nil || (e.heldUp != nil && stack != e.stack) {
		return e.Engine.LabelConfig(ctx, config, labels)
	}
	was, is := before.Services["web"], after.Services["web"]
	if was != nil && is != nil && is.Write != nil && was.Change != nil && was.Change.Stage == v1alpha1.StageTrial {
		if e.heldUp != nil {
			return errHeldUp
		}
		after.Services["web"], e.stack = was, stack
		return e.Engine.LabelConfig(ctx, config, withState(labels, after))
	}
	err := e.Engine.LabelConfig(ctx, config, labels)
	if send := e.heldUp; send != nil && err == nil {
		e.stack, e.heldUp = "", nil
		_ = send(ctx) // Nobody waits for its answer any more.
	}
	return err
}

func (e *uncommitted) UpdateService(
	ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string,
) error {
	if s.Name != e.stack+"_web" {
		return e.Engine.UpdateService(ctx, id, v, s, auth)
	}
	e.heldUp = func(ctx context.Context) error { return e.Engine.UpdateService(ctx, id, v, s, auth) }
	return errHeldUp
}
