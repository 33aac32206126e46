package source

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/stackop/stackop/internal/git"
)

// recorder is a commit as one stack's loader sees it. It notes each file that is looked at.
type recorder struct {
	tree git.Tree
	// requested are the files that have been fetched, or that could not be.
	requested map[string]bool
	read      map[string]string
	// lacking are those that are still to be fetched.
	lacking []string
}

// Open gives a comment in place of a file that is still to be fetched. The
// loader then goes on, and shows in one round what else the stack needs.
func (r *recorder) Open(name string) (fs.File, error) {
	r.read[name] = idOf(r.tree, name)
	file, err := r.tree.Open(name)
	if errors.Is(err, git.ErrNotLoaded) && !r.requested[name] {
		r.lacking = append(r.lacking, name)
		return placeholder{io.NopCloser(strings.NewReader("#\n"))}, nil
	}
	return file, err
}

func (r *recorder) Stat(name string) (fs.FileInfo, error) {
	r.read[name] = idOf(r.tree, name)
	return r.tree.Stat(name)
}

// idOf tells a file that is absent, which may be allowed, from a directory, a submodule or a bad link in its place.
func idOf(tree git.Tree, name string) string {
	if id := tree.ID(name); id != "" {
		return id
	}
	if _, err := tree.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return "no file"
}

type placeholder struct{ io.ReadCloser }

func (placeholder) Stat() (fs.FileInfo, error) { return nil, git.ErrNotLoaded }
