package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"regexp"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/format/config"
)

// largestDecoded bounds a commit or a directory, because decoding takes several times the object's size. It is room
// for about 80,000 files in one directory.
const largestDecoded = 4 << 20

// objectFormat is the hash function that names a repository's objects. A hash is always kept in lower-case hex.
type objectFormat string

const (
	formatSHA1   objectFormat = "sha1"
	formatSHA256 objectFormat = "sha256"
)

var fullHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (f objectFormat) hashSize() int {
	if f == formatSHA256 {
		return sha256.Size
	}
	return sha1.Size
}

// hasher detects the known collisions of SHA-1, as git does.
func (f objectFormat) hasher() *plumbing.ObjectHasher {
	return plumbing.FromObjectFormat(config.ObjectFormat(f))
}

type object struct {
	kind plumbing.ObjectType
	data []byte
}

// encoded returns the object in the form that go-git decodes.
func (o object) encoded(format objectFormat) (plumbing.EncodedObject, error) {
	if len(o.data) > largestDecoded {
		return nil, faultf("the commit has a message or a directory listing of %s, over the limit of %s; "+
			"make it smaller", inUnits(int64(len(o.data))), inUnits(largestDecoded))
	}
	encoded := plumbing.NewMemoryObject(format.hasher())
	encoded.SetType(o.kind)
	_, err := encoded.Write(o.data)
	return encoded, err
}
