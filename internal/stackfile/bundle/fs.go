package bundle

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// HostFS is the file system of a whole machine. Its Open also takes the paths that fs.ValidPath refuses: absolute
// ones, those with "..", and those in the operating system's own syntax.
type HostFS interface {
	fs.FS
	// Abs returns the absolute form of a path, which the source of a bind mount needs.
	Abs(path string) (string, error)
}

var (
	errNoFS    = errors.New("no files are available here")
	errOutside = errors.New("it is outside the directory that may be read")
)

// nameInFS converts a path that the user wrote to the name that l.FS knows the file by. Unless l.FS is a HostFS, a
// path that leaves it is refused here, so that this does not depend on how carefully its Open checks names.
func (l *loader) nameInFS(path string) (string, error) {
	if _, isHost := l.FS.(HostFS); isHost {
		return path, nil
	}
	switch {
	case l.FS == nil:
		return "", errNoFS
	case !filepath.IsLocal(path):
		return "", errOutside
	}
	return filepath.ToSlash(filepath.Clean(path)), nil
}

// readFile is the only function that opens a file. It stops just past the largest size that any caller accepts.
// Its error leaves out the path, which the caller's message already has.
func (l *loader) readFile(path string) ([]byte, error) {
	name, err := l.nameInFS(path)
	if err != nil {
		return nil, err
	}
	file, err := l.FS.Open(name)
	if err != nil {
		return nil, withoutPath(err)
	}
	data, err := io.ReadAll(io.LimitReader(file, tree.MaxBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, withoutPath(err)
	}
	return data, nil
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// readNamed reads the file whose path n holds.
func (l *loader) readNamed(n *tree.Node) ([]byte, error) {
	data, err := l.readFile(n.Text)
	if err != nil {
		return nil, n.Errorf("%s cannot be read (%v); check the path, which starts from the first file's directory, "+
			"or from that of a file under include or extends", n.Text, err)
	}
	return data, nil
}

// isMissing reports whether a path may be read and nothing is there.
func (l *loader) isMissing(path string) bool {
	_, err := l.stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// isFile reports whether a path may be read and something other than a directory is there.
func (l *loader) isFile(path string) bool {
	info, err := l.stat(path)
	return err == nil && !info.IsDir()
}

func (l *loader) stat(path string) (fs.FileInfo, error) {
	name, err := l.nameInFS(path)
	if err != nil {
		return nil, err
	}
	return fs.Stat(l.FS, name)
}
