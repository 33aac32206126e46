package store

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/tags"
)

// A follow revision is one that a followed image made. It has the manifest of the revision that was
// the target, which is its base, and the new image in a label.

// FollowAuthor is the author of every follow revision.
const FollowAuthor = "stackop"

// Offer gives the image, with its tag and digest, for each service that a follow revision moves.
type Offer map[string]string

// Follows returns the config ID of a follow revision's base. It is empty for any other revision,
// and for a copy, whose base is in another Raft log.
func (r Revision) Follows() string {
	if _, copied := r.Origin(); copied {
		return ""
	}
	return r.Spec.Labels[v1alpha1.LabelFollows]
}

// Offer is nil if the revision has none that can be read. A copy keeps its offer.
func (r Revision) Offer() Offer {
	label := r.Spec.Labels[v1alpha1.LabelOffer]
	var offer Offer
	if label == "" || json.Unmarshal([]byte(label), &offer) != nil {
		return nil
	}
	return offer
}

// Follow is the follow revision that moves some services of r to an image. lastNumber is the highest
// revision number given out. The name does not depend on the image, so that of all the replicas
// that saw the stack in one state, only one makes a revision.
func (r Revision) Follow(stack string, lastNumber int, services []string, image tags.Image) swarm.ConfigSpec {
	offer := Offer{}
	for _, service := range services {
		offer[service] = image.String()
	}
	encoded, _ := json.Marshal(offer) // A map of strings always encodes.
	labels := Stamp(nil, v1alpha1.KindStack, stack)
	labels[v1alpha1.LabelFollows], labels[v1alpha1.LabelOffer] = r.ID, string(encoded)
	labels[v1alpha1.LabelAuthor], labels[v1alpha1.LabelNote] = FollowAuthor, "follows "+image.Name()
	setOrDelete(labels, v1alpha1.LabelSource, r.Spec.Labels[v1alpha1.LabelSource])
	setOrDelete(labels, v1alpha1.LabelCommit, r.Spec.Labels[v1alpha1.LabelCommit])

	setOrDelete(labels, v1alpha1.LabelDecrypted, r.Spec.Labels[v1alpha1.LabelDecrypted])
	name := FollowRevisionName(stack, r.ID, lastNumber)
	return swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: r.Spec.Data}
}

// FollowRevisionName is the name that Follow gives to a revision whose base has the config ID base.
func FollowRevisionName(stack, base string, lastNumber int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", base, lastNumber))
	return fmt.Sprintf("%s.follow.%x", shortStack(stack), sum[:5])
}
