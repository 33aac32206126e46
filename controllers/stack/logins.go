package stack

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/secrets"
)

// logins keeps a stack's registry credentials open between passes.
type logins struct {
	from     []string
	opened   *secrets.Logins
	warnings []string
}

func (l *logins) open(keyring *secrets.Keyring, sealed []swarm.Config) (secrets.Logins, []string) {
	ids, data := make([]string, len(sealed)), make([][]byte, len(sealed))
	for i, config := range sealed {
		ids[i], data[i] = config.ID, config.Spec.Data
	}
	if l.opened == nil || !slices.Equal(ids, l.from) {
		opened, err := keyring.Open(data)
		*l = logins{from: ids, opened: &opened}
		if err != nil {
			l.warnings = []string{err.Error()}
		}
	}
	return *l.opened, l.warnings
}
