package lease

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

// Assigned returns the live replica that should take a key whose leases are
// free, or "" if none is live. When a replica comes or goes, only its own share moves.
func (m *Members) Assigned(key string) string {
	return rendezvous(key, m.Live())
}

func rendezvous(key string, ids []string) string {
	var winner string
	var best uint64
	for _, id := range ids {
		sum := sha256.Sum256([]byte(id + "/" + key))
		if score := binary.BigEndian.Uint64(sum[:]); score >= best {
			winner, best = id, score
		}
	}
	return winner
}

// Owns reports whether this replica is the Owner of a key.
func (m *Members) Owns(ctx context.Context, key string, holders []string) (bool, error) {
	owner, err := m.Owner(ctx, key, holders)
	if err != nil {
		return false, fmt.Errorf("cannot find which controller holds %s: %w", key, err)
	}
	return owner == m.self.ID, nil
}

// Owner returns the first of holders that is live, or else the replica that the key is assigned to.
func (m *Members) Owner(ctx context.Context, key string, holders []string) (string, error) {
	if len(holders) == 0 {
		return m.Assigned(key), nil
	}
	live := m.Live()
	for _, holder := range holders {
		if slices.Contains(live, holder) {
			return holder, nil
		}
	}
	// The holder may have started since our last list.
	replicas, err := m.look(ctx)
	if err != nil {
		return "", err
	}
	for _, replica := range replicas {
		if slices.Contains(holders, replica.ID) {
			return replica.ID, nil
		}
	}
	return m.Assigned(key), nil
}
