package model

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	overlay         = "overlay"
	labelPredefined = "com.docker.swarm.predefined"
)

func (s *Swarm) addBuiltinNetworks() {
	s.addNetwork(engine.Network{Name: "ingress", Driver: overlay})
	for _, name := range []string{"host", "bridge"} {
		s.addNetwork(engine.Network{Name: name, Driver: name, Labels: map[string]string{labelPredefined: "true"}})
	}
}

func (s *Swarm) addNetwork(n engine.Network) string {
	s.index++
	n.ID, n.Options = s.newID(), ownLabels(n.Options)
	if n.Driver == overlay {
		n.Options["com.docker.network.driver.overlay.vxlanid_list"] = strconv.FormatUint(4096+s.index, 10)
	}
	s.networks = insert(s.networks, n, func(n engine.Network) string { return n.ID })
	s.wrote(engine.TypeNetwork, engine.Created, n.ID, n.Name)
	return n.ID
}

// Networks implements engine.Engine.
func (s *Swarm) Networks(_ context.Context, filter engine.Filter) ([]engine.Network, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []engine.Network
	for _, n := range s.networks {
		if n.Labels[labelPredefined] == "" && matches(filter, n.Name, n.Labels) {
			found = append(found, clone(n))
		}
	}
	return found, nil
}

// Network implements engine.Engine.
func (s *Swarm) Network(_ context.Context, idOrName string) (engine.Network, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.findNetwork(idOrName)
	if i < 0 {
		return engine.Network{}, notFound("network", idOrName)
	}
	return clone(s.networks[i]), nil
}

func (s *Swarm) findNetwork(idOrName string) int {
	return slices.IndexFunc(s.networks, func(n engine.Network) bool { return n.ID == idOrName || n.Name == idOrName })
}

// CreateNetwork implements engine.Engine.
func (s *Swarm) CreateNetwork(_ context.Context, name string, options network.CreateOptions) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.findNetwork(name) >= 0 {
		return "", conflict("network with name %s already exists", name)
	}
	if err := checkDNSName(name); err != nil {
		return "", err
	}
	return s.addNetwork(engine.Network{
		Name: name, Labels: maps.Clone(options.Labels), Driver: cmp.Or(options.Driver, "bridge"),
		Attachable: options.Attachable, Internal: options.Internal, Options: options.Options,
	}), nil
}

// RemoveNetwork implements engine.Engine. Tasks that have been told to stop do not protect a network.
func (s *Swarm) RemoveNetwork(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.findNetwork(id)
	if i < 0 {
		return notFound("network", id)
	}
	n := s.networks[i]
	for _, svc := range s.services {
		if joins(&svc.Spec.TaskTemplate, n.ID) {
			return refused("network %s is in use by service %s", n.ID, svc.ID)
		}
	}
	for _, t := range s.tasks {
		if t.wanted() && !t.ended() && joins(&t.Spec, n.ID) {
			return refused("network %s is in use by task %s", n.ID, t.ID)
		}
	}
	s.networks = slices.Delete(s.networks, i, i+1)
	s.index++
	s.wrote(engine.TypeNetwork, engine.Removed, n.ID, n.Name)
	return nil
}

func joins(spec *swarm.TaskSpec, id string) bool {
	return slices.ContainsFunc(spec.Networks, func(a swarm.NetworkAttachmentConfig) bool { return a.Target == id })
}
