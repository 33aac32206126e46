package git

import "regexp"

// lfsPointerSize is the size that every pointer is under, by the specification of Git LFS.
const lfsPointerSize = 1024

// lfsPointer also matches the version lines that LFS wrote under its earlier names.
var lfsPointer = regexp.MustCompile(
	`^version https?://(git-lfs\.github\.com/spec/v1|hawser\.github\.com/spec/v1|git-media\.io/v/2)\r?\n` +
		`(.*\n)*oid \w+:[0-9a-f]+`)

// IsLFSPointer reports whether data is what Git LFS commits in place of a file's content.
func IsLFSPointer(data []byte) bool {
	return len(data) < lfsPointerSize && lfsPointer.Match(data)
}
