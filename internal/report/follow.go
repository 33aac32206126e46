package report

import (
	"context"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// FollowedImage is a set of services that follow the same images, and are on the same one.
type FollowedImage struct {
	Services []string `json:"services"`
	// Floor is the image that the manifest names. Semver is empty where a tag's digests are followed.
	Floor  string `json:"floor"`
	Semver string `json:"semver,omitempty"`
	// Image is the one that the services are on, with its digest.
	Image string `json:"image"`
	// Candidate is a newer image, and Waiting says why the services are not on it. It reads on from the image's name.
	Candidate string `json:"candidate,omitempty"`
	Waiting   string `json:"waiting,omitempty"`
	// Error is why the registry gave no answer.
	Error string `json:"error,omitempty"`
}

// FollowedImages reads what a stack follows. It costs one read, and is nil for a stack that follows nothing.
func FollowedImages(ctx context.Context, e engine.Engine, stack string) ([]FollowedImage, error) {
	state, err := client.New(e).FollowState(ctx, stack)
	return FollowedIn(state), err
}

// FollowedIn is FollowedImages for a state that has been read.
func FollowedIn(state store.FollowState) (images []FollowedImage) {
	for _, followed := range state.Images {
		for _, running := range followed.Running {
			image := FollowedImage{
				Services: running.Services, Floor: followed.Floor, Semver: followed.Semver, Image: running.Image,
				Error: followed.Error,
			}
			if running.Image != followed.Candidate {
				image.Candidate, image.Waiting = followed.Candidate, followed.Waiting
			}
			images = append(images, image)
		}
	}
	return images
}
