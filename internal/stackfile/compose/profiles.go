package compose

import (
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// ProfilesVariable lists the profiles that are on, with commas between them.
const ProfilesVariable = "COMPOSE_PROFILES"

// SelectProfiles removes the services that have profiles, none of which is on.
// The profile * turns on all. Where none was chosen, each removal is a warning.
func SelectProfiles(root *tree.Node, profiles []string, warnings *tree.Warnings) {
	on := map[string]bool{}
	for _, profile := range profiles {
		profile = strings.TrimSpace(profile)
		if profile != "" {
			on[profile] = true
		}
	}
	isOn := func(profile *tree.Node) bool { return on[profile.String()] || on["*"] }
	root.Get("services").Remove(func(service *tree.Node) bool {
		own := service.Get("profiles")
		if !own.Is(tree.List) {
			return false
		}
		service.Take("profiles")
		if len(own.Children()) == 0 || slices.ContainsFunc(own.Children(), isOn) {
			return false
		}
		if len(on) == 0 {
			warnings.Add(own, "the service is left out, as no profile is on; to deploy it, set %s to %s",
				ProfilesVariable, own.Children()[0])
		}
		return true
	})
}
