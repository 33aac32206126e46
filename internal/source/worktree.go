package source

import (
	"context"
	"io"
	"io/fs"
	"path"

	"github.com/stackop/stackop/internal/git"
)

// WorkTree stands in for a commit where there is only a checkout. It refuses what a commit's tree would: a file in a
// submodule, and an LFS pointer. Its FS must keep symbolic links inside, as that of an os.Root does.
type WorkTree struct{ FS fs.FS }

var _ git.Tree = WorkTree{}

// Open implements git.Tree.
func (w WorkTree) Open(name string) (fs.File, error) {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if _, err := fs.Stat(w.FS, path.Join(dir, ".git")); err == nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: git.ErrSubmodule}
		}
	}
	if git.IsLFSPointer(w.start(name)) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: git.ErrLFS}
	}
	return w.FS.Open(name)
}

// start returns more of a file than a pointer can hold, or nothing if it cannot be read.
func (w WorkTree) start(name string) []byte {
	file, err := w.FS.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, 4<<10))
	return data
}

// Stat implements git.Tree.
func (w WorkTree) Stat(name string) (fs.FileInfo, error) { return fs.Stat(w.FS, name) }

// ReadDir implements git.Tree.
func (w WorkTree) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(w.FS, name) }

// ID implements git.Tree. A checkout is read once, so its files need no IDs.
func (WorkTree) ID(string) string { return "" }

// Load implements git.Tree.
func (WorkTree) Load(context.Context, []string) error { return nil }
