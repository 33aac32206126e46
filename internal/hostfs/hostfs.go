// Package hostfs is this machine's file system, for the commands that read a user's files.
package hostfs

import (
	"io/fs"
	"os"
	"path/filepath"
)

// FS implements bundle.HostFS. Unlike os.DirFS it has no root: it takes any path that the operating system does,
// and a relative one starts from the working directory.
type FS struct{}

// Open opens a file, a device or a named pipe for reading.
func (FS) Open(path string) (fs.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat keeps fs.Stat from opening the file, which would disconnect the writer of a named pipe.
func (FS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// Abs returns the absolute form of path.
func (FS) Abs(path string) (string, error) { return filepath.Abs(path) }
