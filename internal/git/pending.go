package git

import (
	"context"
	"errors"
)

// Remote is a repository, and how to log in to it and trust it.
type Remote struct {
	URL             string
	Username, Token string
	SSHKey          []byte
	KnownHosts      []string
	CA              []byte
}

// Ref says which commit to read. At most one field is set, and none means the remote's HEAD.
type Ref struct{ Branch, Tag, Semver, Commit string }

// Tip is the commit that a Ref stands for.
type Tip struct{ Name, Hash string }

// Commit describes a commit.
type Commit struct{ Hash, Author, Subject string }

// HostKey is a key of an SSH server.
type HostKey struct{ Line, Type, Fingerprint string }

// Validate checks the remote offline.
func (r Remote) Validate() error { return errors.ErrUnsupported }

// Validate checks the ref offline.
func (r Ref) Validate() error { return errors.ErrUnsupported }

// Verify checks the commit's SSH signature.
func (c Commit) Verify([]string) error { return errors.ErrUnsupported }

// ValidateSigners checks entries for Verify.
func ValidateSigners([]string) error { return errors.ErrUnsupported }

// Resolve finds the commit that a ref stands for.
func (Client) Resolve(context.Context, Remote, Ref) (Tip, error) { return Tip{}, errors.ErrUnsupported }

// Fetch reads a commit.
func (Client) Fetch(context.Context, Remote, Tip, Tree) (Commit, Tree, error) {
	return Commit{}, nil, errors.ErrUnsupported
}

// ScanHostKeys asks an SSH server for its keys.
func ScanHostKeys(context.Context, string) ([]HostKey, error) { return nil, errors.ErrUnsupported }
