package spec

import (
	"cmp"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
)

// CheckSecrets lists the secrets that a rollout's checks name. In a Stack those are LastingNames.
func CheckSecrets(r v1alpha1.Rollout) (names []string) {
	for _, check := range r.Checks {
		if request := check.Request(); request != nil {
			names = append(names, request.TokenSecret, request.HeadersSecret)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// LastingName identifies an object within its Stack. Unlike Name, it stays when the object is adopted or unsealed.
func (o Object) LastingName() string { return cmp.Or(o.Stock, o.Name) }

// SecretName returns the name in the swarm of the secret with a LastingName.
func (s *Stack) SecretName(lastingName string) string {
	for _, object := range s.Objects {
		if object.Kind == Secret && object.LastingName() == lastingName {
			return object.Name
		}
	}
	return lastingName
}
