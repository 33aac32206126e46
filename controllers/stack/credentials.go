package stack

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/secrets"
)

// keepUsableCredentials lets no login become obsolete by one that the controllers
// cannot open, such as a copy that is sealed to another swarm's key.
func keepUsableCredentials(keyring *secrets.Keyring, snap *snapshot.Stack) {
	if len(snap.ObsoleteCredentials) == 0 {
		return
	}
	usable := slices.DeleteFunc(slices.Clone(snap.Credentials), func(config swarm.Config) bool {
		_, err := keyring.Open([][]byte{config.Spec.Data})
		return err != nil
	})
	replaced := secrets.Obsolete(usable)
	snap.ObsoleteCredentials = slices.DeleteFunc(snap.ObsoleteCredentials, func(config swarm.Config) bool {
		same := func(other swarm.Config) bool { return other.ID == config.ID }
		return slices.ContainsFunc(usable, same) && !slices.ContainsFunc(replaced, same)
	})
}
