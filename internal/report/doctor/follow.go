package doctor

import (
	"maps"
	"slices"

	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// checkFollowedImages takes the result of client.FollowStates. It finds nothing where no stack follows an image.
func checkFollowedImages(states map[string]store.FollowState) (found findings) {
	followed := 0
	for _, stack := range slices.Sorted(maps.Keys(states)) {
		for _, image := range states[stack].Images {
			followed++
			if image.Error != "" {
				found.add(Warning, stack+" gets no new images for "+text.List(image.Services())+": "+image.Error,
					"check that the controllers can reach the registry; for a new login, "+
						"apply again with --with-registry-auth")
			}
		}
	}
	if followed == 0 {
		return nil
	}
	return found.orFine(text.Count(followed, "followed image") + ", and no registry fails")
}
