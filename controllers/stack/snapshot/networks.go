package snapshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// networkIndex knows networks by ID and by name. One known only from an event has no Driver.
type networkIndex struct {
	byID   map[string]engine.Network
	byName map[string]string
}

func newNetworkIndex() networkIndex {
	return networkIndex{byID: map[string]engine.Network{}, byName: map[string]string{}}
}

func (x networkIndex) add(network engine.Network) {
	x.byID[network.ID] = network
	x.byName[network.Name] = network.ID
}

func (x networkIndex) remove(id string) {
	if name := x.byID[id].Name; x.byName[name] == id {
		delete(x.byName, name)
	}
	delete(x.byID, id)
}

func (x networkIndex) notice(event engine.Event) {
	if _, known := x.byID[event.ID]; event.Action == engine.Removed {
		x.remove(event.ID)
	} else if !known && event.Action == engine.Created {
		x.add(engine.Network{ID: event.ID, Name: event.Name})
	}
}

func (x networkIndex) replace(listed []engine.Network, touched map[string]bool) {
	for id := range x.byID {
		if !touched[id] {
			x.remove(id)
		}
	}
	for _, network := range listed {
		if !touched[network.ID] {
			x.add(network)
		}
	}
}

// NetworkCreated notes a network ahead of its event.
func (m *Mirror) NetworkCreated(network engine.Network) {
	m.locked(func() {
		m.touch(network.ID)
		m.networks.add(network)
	})
}

// NetworkRemoved forgets a network ahead of its event.
func (m *Mirror) NetworkRemoved(id string) {
	m.locked(func() {
		m.touch(id)
		m.networks.remove(id)
	})
}

// FetchNetwork asks the engine for a network by ID or name, whatever the mirror believes.
func (m *Mirror) FetchNetwork(ctx context.Context, idOrName string) error {
	network, err := m.engine.Network(ctx, idOrName)
	switch {
	case errors.Is(err, engine.ErrNotFound):
		m.NetworkRemoved(idOrName)
	case err != nil:
		return fmt.Errorf("reading network %s: %w", idOrName, err)
	default:
		m.NetworkCreated(network)
	}
	return nil
}

func (m *Mirror) networkByID(id string) (engine.Network, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	network, known := m.networks.byID[id]
	return network, known
}

func (m *Mirror) networkByName(name string) (engine.Network, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	network, known := m.networks.byID[m.networks.byName[name]]
	return network, known
}
