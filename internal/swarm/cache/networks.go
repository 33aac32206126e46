package cache

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// networkTable knows networks by ID and by name. One known only from an event has no Driver.
type networkTable struct {
	byID   map[string]engine.Network
	byName map[string]string
	// free has the IDs of the networks whose subnets no node has been found to hold for another.
	free map[string]bool
}

func newNetworkTable() networkTable {
	return networkTable{byID: map[string]engine.Network{}, byName: map[string]string{}, free: map[string]bool{}}
}

func (t networkTable) add(network engine.Network) {
	t.byID[network.ID] = network
	t.byName[network.Name] = network.ID
}

func (t networkTable) remove(id string) {
	if name := t.byID[id].Name; t.byName[name] == id {
		delete(t.byName, name)
	}
	delete(t.byID, id)
	delete(t.free, id)
}

func (t networkTable) handle(event engine.Event) {
	if _, known := t.byID[event.ID]; event.Action == engine.Removed {
		t.remove(event.ID)
	} else if !known && event.Action == engine.Created {
		t.add(engine.Network{ID: event.ID, Name: event.Name})
	}
}

func (t networkTable) replace(listed []engine.Network, touched map[string]bool) {
	for id := range t.byID {
		if !touched[id] {
			t.remove(id)
		}
	}
	for _, network := range listed {
		if !touched[network.ID] {
			t.add(network)
		}
	}
}

// NetworkCreated notes a network ahead of its event.
func (c *Cache) NetworkCreated(network engine.Network) {
	c.locked(func() {
		c.touch(network.ID)
		c.networks.add(network)
	})
}

// NetworkRemoved forgets a network ahead of its event.
func (c *Cache) NetworkRemoved(id string) {
	c.locked(func() {
		c.touch(id)
		c.networks.remove(id)
	})
}

// FetchNetwork asks the engine for a network by ID or name, whatever the cache believes.
func (c *Cache) FetchNetwork(ctx context.Context, idOrName string) error {
	network, err := c.engine.Network(ctx, idOrName)
	switch {
	case errors.Is(err, engine.ErrNotFound):
		c.NetworkRemoved(idOrName)
	case err != nil:
		return fmt.Errorf("cannot read network %s: %w", idOrName, err)
	default:
		c.NetworkCreated(network)
	}
	return nil
}

// FetchNetworks lists every network, for a caller that makes no Sync.
func (c *Cache) FetchNetworks(ctx context.Context) error {
	networks, err := c.engine.Networks(ctx, engine.Filter{})
	if err != nil {
		return fmt.Errorf("cannot list networks: %w", err)
	}
	for _, network := range networks {
		c.NetworkCreated(network)
	}
	return nil
}

// NetworkByID returns a network that the cache knows of.
func (c *Cache) NetworkByID(id string) (engine.Network, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	network, known := c.networks.byID[id]
	return network, known
}

// NetworkByName returns a network that the cache knows of.
func (c *Cache) NetworkByName(name string) (engine.Network, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	network, known := c.networks.byID[c.networks.byName[name]]
	return network, known
}
