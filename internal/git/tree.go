package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// These are Linux's own limits.
const (
	mostLinks   = 40
	longestLink = 4096
)

var (
	errLinkAbsolute = errors.New("a symbolic link on its path is absolute, and so leaves the repository")
	errLinkLeaves   = errors.New("a symbolic link on its path leaves the repository")
	errLinkLoop     = errors.New("the symbolic links on its path form a loop")
	errLinkInvalid  = errors.New("a symbolic link on its path is empty or too long")
	errIsDirectory  = errors.New("it is a directory")
	errNotDirectory = errors.New("it is not a directory")
)

type tree struct {
	top      *directory
	contents *contents
}

func (t *tree) Open(name string) (fs.File, error) {
	e, err := t.lookUp("open", name)
	if err != nil {
		return nil, err
	}
	if e.mode.IsDir() {
		return &openDirectory{info: t.info(e), path: name, unread: t.list(e.directory)}, nil
	}
	b, loaded := t.contents.get(e.hash)
	switch {
	case !loaded:
		err = ErrNotLoaded
	case b.isDropped():
		err = fmt.Errorf("it has %d bytes, over the limit of %s for a file", b.size, inUnits(t.contents.limits.File))
	case IsLFSPointer(b.data):
		err = ErrLFS
	default:
		return &openFile{Reader: bytes.NewReader(b.data), info: t.info(e)}, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: err}
}

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	e, err := t.lookUp("stat", name)
	if err != nil {
		return nil, err
	}
	return t.info(e), nil
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	e, err := t.lookUp("readdir", name)
	if err != nil {
		return nil, err
	}
	if !e.mode.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: errNotDirectory}
	}
	return t.list(e.directory), nil
}

func (t *tree) ID(name string) string {
	if e, err := t.lookUp("stat", name); err == nil && e.mode.IsRegular() {
		return e.hash
	}
	return ""
}

func (t *tree) Load(ctx context.Context, paths []string) error {
	var hashes []string
	for _, name := range paths {
		if hash := t.ID(name); hash != "" {
			hashes = append(hashes, hash)
		}
	}
	call, end := newCall(ctx, t.contents.target, t.contents.limits, t.contents.limits.Fetch)
	defer end()
	return t.contents.load(call, hashes)
}

func (t *tree) info(e entry) fileInfo {
	b, _ := t.contents.get(e.hash)
	return fileInfo{name: e.name, mode: e.mode, size: b.size}
}

func (t *tree) list(d *directory) []fs.DirEntry {
	list := make([]fs.DirEntry, len(d.entries))
	for i, e := range d.entries {
		list[i] = fs.FileInfoToDirEntry(t.info(e))
	}
	return list
}

// lookUp returns the file or the directory that name leads to, under the last element of name.
func (t *tree) lookUp(op, name string) (entry, error) {
	if !fs.ValidPath(name) {
		return entry{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	e, err := t.walk(strings.Split(name, "/"))
	if err != nil {
		return entry{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	e.name = path.Base(name)
	return e, nil
}

// walk follows elements from the top as a kernel does: ".." after a link is the parent of where the link led.
func (t *tree) walk(elements []string) (entry, error) {
	trail := []entry{{mode: fs.ModeDir | 0o555, directory: t.top}}
	for links := 0; len(elements) > 0; {
		here, element := trail[len(trail)-1], elements[0]
		elements = elements[1:]
		if !here.mode.IsDir() {
			return entry{}, fs.ErrNotExist
		}
		next, found := here.directory.find(element)
		switch {
		case element == "" || element == ".":
		case element == ".." && len(trail) == 1:
			return entry{}, errLinkLeaves
		case element == "..":
			trail = trail[:len(trail)-1]
		case !found:
			return entry{}, fs.ErrNotExist
		case next.mode == submoduleMode:
			return entry{}, ErrSubmodule
		case next.mode.Type() == fs.ModeSymlink:
			links++
			target, err := t.linkTarget(next, links)
			if err != nil {
				return entry{}, err
			}
			elements = append(strings.Split(target, "/"), elements...)
		default:
			trail = append(trail, next)
		}
	}
	return trail[len(trail)-1], nil
}

// linkTarget reads the nth link on a path. Fetch has loaded every link.
func (t *tree) linkTarget(link entry, nth int) (string, error) {
	target := t.contents.data(link.hash)
	switch {
	case nth > mostLinks:
		return "", errLinkLoop
	case len(target) == 0 || len(target) > longestLink:
		return "", errLinkInvalid
	case target[0] == '/':
		return "", errLinkAbsolute
	}
	return string(target), nil
}
