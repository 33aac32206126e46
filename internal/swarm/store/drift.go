package store

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
)

// FieldRemoved stands in a Drift for every field of a service that someone removed.
const FieldRemoved = "(the service was removed)"

// CreatedAgain reports whether the controllers have lately created a service again, because someone had removed it.
func CreatedAgain(status v1alpha1.ServiceStatus) bool {
	return status.Drift != nil && slices.Contains(status.Drift.Corrected, FieldRemoved)
}
