package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Follow has the controllers make a revision when the registry has a newer image for a service.
type Follow struct {
	// Semver is a range of versions, such as ~1.4. The tag of the service's image is the floor, and
	// gives the shape that other tags must have. Without a range, the same tag's new digests are followed.
	Semver string `json:"semver,omitempty"`

	// MinAge is how long an image waits, from when the controllers first saw it. The default is none.
	MinAge *metav1.Duration `json:"minAge,omitempty"`

	// Interval is how often the registry is asked. The default is 5m.
	Interval *metav1.Duration `json:"interval,omitempty"`
}
