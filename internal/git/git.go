// Package git reads one commit of a remote repository into memory. It keeps no clone, uses no disk, runs no program,
// and reads neither ~/.ssh nor git's configuration.
//
// Errors are written for a label that people read. Each gives the cause and the fix, has the same text whenever the
// fault is the same, and holds no credential.
package git

import (
	"context"
	"errors"
	"io/fs"
)

// Tree is the files of one commit. It follows symbolic links that stay inside the commit, and is safe for concurrent
// use. Its methods' errors are of type *fs.PathError, except those of Load.
//
// Stat and ReadDir need no content, so a file's size is 0 until it is loaded. As in os.DirFS, ReadDir lists a link as
// a link.
type Tree interface {
	fs.ReadDirFS
	fs.StatFS
	// ID returns the hash of a file's content, or "" if there is no such file. The file need not be loaded.
	ID(path string) string
	// Load fetches, in one batch, those paths that are files and are not loaded yet. It skips a path that is missing
	// or bad, for Open to report. It fails only if the transfer does, or if the files together pass Limits.Commit.
	Load(ctx context.Context, paths []string) error
}

// The errors of a Tree's Open match these. Each reads well after "x.yml cannot be read".
var (
	ErrNotLoaded = errors.New("its content has not been fetched")
	ErrSubmodule = errors.New("it is in a git submodule, and submodules are not fetched; commit the file itself")
	ErrLFS       = errors.New("it is a Git LFS pointer, and LFS is not fetched; commit the file itself")
)

// Client reads remote repositories. Its zero value is ready, and it is safe for concurrent use.
type Client struct {
	Limits Limits
}
