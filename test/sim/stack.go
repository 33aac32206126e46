package sim

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// stackNames are the stacks that a run may have. Every name of shop_eu's objects starts as those of shop's do.
var stackNames = []string{"shop", "shop_eu", "blog"}

// stack is one of a run's stacks. It shares the swarm, the controllers and the faults with the others.
type stack struct {
	*world
	name  string
	story *story
	users *users
	judge *judge
	// builds are the images that its followed services could move to.
	builds []*build
}

func (w *world) addStack(with Features) {
	position := len(w.stacks)
	s := &stack{world: w, name: stackNames[position], story: newStory(w.options.Seed/SeedsPerStory, position, with)}
	w.owners[store.FollowName(s.name)] = s
	s.users = &users{stack: s, random: newRandom(w.options.Seed, userStream.of(position)), unsent: s.story.files}
	s.judge = newJudge(s)
	w.stacks = append(w.stacks, s)
	w.logf("story", "%s", s.story)
	if with.Follow {
		w.logf("story", "%s follows %+v", s.name, s.story.following)
	}
}

// stackOf returns the stack that an object belongs to, or nil for one that belongs to the whole swarm.
func (w *world) stackOf(name string, labels map[string]string) *stack {
	if s := w.owners[name]; s != nil {
		return s
	}
	// The longer of two names that match comes later.
	for _, s := range slices.Backward(w.stacks) {
		if strings.HasPrefix(name, s.name+"_") || labels[v1alpha1.LabelStack] == s.name {
			w.owners[name] = s
			return s
		}
	}
	return nil
}

func (s *stack) fullName(service string) string { return s.name + "_" + service }

// serviceOf returns web for shop_web, and for its canary and its checks.
func (s *stack) serviceOf(name string) string {
	service, _, _ := strings.Cut(strings.TrimPrefix(name, s.name+"_"), "-")
	return service
}

func isSibling(name string) bool { return strings.Contains(name, "-") }
func isCanary(name string) bool  { return strings.HasSuffix(name, "-canary") }

// services includes the canaries and the checks.
func (s *stack) services() []swarm.Service {
	all := must(s.swarm.Services(context.Background(), engine.Filter{NamePrefixes: []string{s.name + "_"}}))
	return slices.DeleteFunc(all, func(service swarm.Service) bool { return s.stackOf(service.Spec.Name, nil) != s })
}

func (s *stack) stableServices() []swarm.Service {
	return slices.DeleteFunc(s.services(), func(service swarm.Service) bool { return isSibling(service.Spec.Name) })
}

// configs lists those that have the stack's label, and any other labels given.
func (s *stack) configs(labels ...string) []swarm.Config {
	filter := engine.Filter{Labels: append(labels, v1alpha1.LabelStack+"="+s.name)}
	return must(s.swarm.Configs(context.Background(), filter))
}

func ofKind(kind v1alpha1.Kind) string { return v1alpha1.LabelKind + "=" + string(kind) }
