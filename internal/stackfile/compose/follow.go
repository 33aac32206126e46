package compose

import (
	"errors"
	"slices"

	"github.com/distribution/reference"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/tags"
)

// follow checks a service's `follow` against its image and its other settings, and fills in the defaults.
func (c *converter) follow(service *tree.Node, settings *v1alpha1.ServiceSettings) error {
	n, image := service.Get(manifest.Extension, "follow"), service.Get("image")
	if settings.Follow == nil {
		if n != nil {
			c.warnings.Add(n, "is empty, so nothing is followed; write `follow: {}` for the tag's new digests")
		}
		return nil
	}
	parsed, _ := reference.ParseAnyReference(image.Text)
	switch _, byDigest := parsed.(reference.Digested); {
	case byDigest:
		return image.Errorf("is given by digest, so it cannot be followed; give only a tag, or remove follow")
	case settings.Images == v1alpha1.ImagesUnresolved:
		return n.Errorf("needs digests, and images is Unresolved; set `images: Pinned` for this service")
	case slices.Contains(settings.Ignore, "image"):
		return n.Errorf("would change the image, which ignore leaves to another tool; remove one of the two")
	}
	// Under Refresh any revision would take a tag's newest digest, however young it is and even if it has failed.
	settings.Images, settings.Follow = v1alpha1.ImagesPinned, new(settings.Follow.WithDefaults())
	if settings.Follow.Semver == "" {
		return nil
	}
	return checkRange(n.Get("semver"), image, tags.Split(c.images[image.Text]).Tag)
}

func checkRange(semver, image *tree.Node, tag string) error {
	switch _, err := tags.NewRange(semver.Text, tag); {
	case errors.Is(err, tags.ErrNoVersion):
		return image.Errorf("the tag %s is not a version, which follow.semver needs as its floor; "+
			"use a tag like 1.4.0 or v2.1-alpine, or remove semver to follow this tag's digests", tag)
	case errors.Is(err, tags.ErrOutOfRange):
		return semver.Errorf("%q leaves out the image's own tag, %s; change one of the two", semver.Text, tag)
	case err != nil:
		return semver.Errorf(`%q is not a range of versions; write it like "~1.4", "^2" or ">=1.4 <3"`, semver.Text)
	}
	return nil
}
