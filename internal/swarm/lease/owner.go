package lease

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Assigned returns the live replica that should take a stack whose leases are
// free, or "" if none is live. When a replica comes or goes, only its own share moves.
func (m *Members) Assigned(stack string) string {
	return rendezvous(stack, m.Live())
}

func rendezvous(stack string, ids []string) string {
	var winner string
	var best uint64
	for _, id := range ids {
		sum := sha256.Sum256([]byte(id + "/" + stack))
		if score := binary.BigEndian.Uint64(sum[:]); score >= best {
			winner, best = id, score
		}
	}
	return winner
}

// Owner returns the live replica that holds leases in t, or else the assigned one.
func (m *Members) Owner(ctx context.Context, stack string, t Table) (string, error) {
	holders := t.Controllers()
	if len(holders) == 0 {
		return m.Assigned(stack), nil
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
	return m.Assigned(stack), nil
}
