// Package tags reads image references, and says which tags are later versions of another. It is pure.
package tags

import "strings"

// Image is a reference in its parts. Tag and Digest may be empty.
type Image struct{ Repository, Tag, Digest string }

// Split takes apart a reference that is known to be valid.
func Split(reference string) Image {
	name, digest, _ := strings.Cut(reference, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return Image{Repository: name[:colon], Tag: name[colon+1:], Digest: digest}
	}
	return Image{Repository: name, Digest: digest}
}

// Name is the reference without its digest.
func (i Image) Name() string {
	if i.Tag == "" {
		return i.Repository
	}
	return i.Repository + ":" + i.Tag
}

func (i Image) String() string {
	if i.Digest == "" {
		return i.Name()
	}
	return i.Name() + "@" + i.Digest
}
