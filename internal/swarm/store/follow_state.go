package store

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// FollowState is what the controllers know of the images that one stack follows. Its JSON is a stored format.
type FollowState struct {
	Images []FollowedImage `json:"images,omitempty"`
	// Tried are the images that are not offered again, oldest first.
	Tried []TriedImage `json:"tried,omitempty"`
	// Clock times the sightings.
	Clock v1alpha1.Clock `json:"clock"`
}

// FollowedImage is a set of services that move together.
type FollowedImage struct {
	// Floor is the lowest of their image lines. Semver is empty where a tag's digests are followed.
	Floor  string `json:"floor"`
	Semver string `json:"semver,omitempty"`
	// Running lists the services by the image that they are on, lowest first.
	Running []RunningImage `json:"running"`

	// Candidate is the newer image that is next, or that cannot be. Waiting says why it does not run yet.
	Candidate string `json:"candidate,omitempty"`
	Waiting   string `json:"waiting,omitempty"`
	// Error is why the registry gave no answer.
	Error string `json:"error,omitempty"`
	// Sightings are the newer images that have to wait, oldest first.
	Sightings []Sighting `json:"sightings,omitempty"`
}

// RunningImage is an image, and the services that are on it.
type RunningImage struct {
	Image    string   `json:"image"`
	Services []string `json:"services"`
}

// Services lists them all, sorted.
func (f FollowedImage) Services() []string {
	var services []string
	for _, running := range f.Running {
		services = append(services, running.Services...)
	}
	return text.Distinct(services)
}

// Sighting is when a tag was first seen with a digest.
type Sighting struct {
	Image string           `json:"image"`
	Since v1alpha1.Instant `json:"since"`
	// PullFailures counts the revisions that failed because no node could pull the image.
	// The last of them has the Raft index FailedIndex, and the next may be made at RetryAt.
	PullFailures int              `json:"pullFailures,omitempty"`
	FailedIndex  uint64           `json:"failedIndex,omitempty"`
	RetryAt      v1alpha1.Instant `json:"retryAt,omitempty"`
}

// TriedImage is an image that has had its turn.
type TriedImage struct {
	Image   string       `json:"image"`
	Outcome TrialOutcome `json:"outcome"`
	// Index is the Raft index of a revision that had it.
	Index uint64 `json:"index"`
}

// TrialOutcome is how an image's turn ended.
type TrialOutcome string

// The outcomes.
const (
	ImageFailed     TrialOutcome = "Failed"     // its revision failed, or was aborted
	ImageRolledBack TrialOutcome = "RolledBack" // a service went from it to a lower version
	ImageReplaced   TrialOutcome = "Replaced"   // a service went from it to another digest of its tag
)

// FollowName is the name of the config that holds a stack's FollowState.
func FollowName(stack string) string { return v1alpha1.FollowNamePrefix + stack }

// StackOfFollow returns the stack whose FollowState a config holds, if it holds one.
func StackOfFollow(config swarm.Config) (stack string, ok bool) {
	stack, named := strings.CutPrefix(config.Spec.Name, v1alpha1.FollowNamePrefix)
	return stack, named && config.Spec.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindFollow)
}

// FollowStateOf reads a config of kind Follow. A damaged one reads as empty.
func FollowStateOf(config swarm.Config) FollowState {
	var state FollowState
	if json.Unmarshal([]byte(config.Spec.Labels[v1alpha1.LabelState]), &state) != nil {
		return FollowState{}
	}
	return state
}

// Labels encodes the state. They lack the stack's label, so that the Stack controller never reads them.
func (s FollowState) Labels() (map[string]string, error) {
	whole, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the state of followed images: %w", err)
	}
	labels := Stamp(nil, v1alpha1.KindFollow, "")
	labels[v1alpha1.LabelState], labels[v1alpha1.LabelMessage] = string(whole), s.message()
	if !fits(labels) {
		return nil, fmt.Errorf("the state of %d followed images is too large for a config", len(s.Images))
	}
	return labels, nil
}

// message puts errors first, since a long one is cut.
func (s FollowState) message() string {
	var errors, waits []string
	for _, image := range s.Images {
		switch services := text.List(image.Services()); {
		case image.Error != "":
			errors = append(errors, services+separator+image.Error)
		case image.Waiting != "":
			name, _, _ := strings.Cut(image.Candidate, "@")
			waits = append(waits, services+separator+name+" "+image.Waiting)
		}
	}
	switch {
	case len(s.Images) == 0:
		return "no image is followed"
	case len(errors)+len(waits) == 0:
		return "no newer image is known"
	default:
		return text.Line(strings.Join(append(errors, waits...), "; "))
	}
}
