package git

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
)

// tokenUser goes with a token that has no user name. GitHub asks for this one, and GitLab and Gitea take any.
const tokenUser = "x-access-token"

// Remote is a repository, and how to log in to it and to trust it.
type Remote struct {
	// URL has one of the forms that ParseURL reads.
	URL string
	// Username and Token are for HTTP basic authentication. Username may be empty. They go only to the scheme, host
	// and port of URL.
	Username, Token string
	// SSHKey is a private key with no passphrase, in PEM or OpenSSH's format.
	SSHKey []byte
	// KnownHosts pins the SSH server's keys, as known_hosts lines or as bare public keys. An entry may hold several
	// lines. A line with no port counts for every port.
	KnownHosts []string
	// CA holds certificates in PEM, which are trusted besides the system's.
	CA []byte
}

// Validate checks the remote without connecting. An SSH URL needs a pinned host key. SSHKey may be missing, since a
// caller may not be able to unseal it.
func (r Remote) Validate() error {
	_, err := r.parse()
	return err
}

// target is a Remote that has been parsed.
type target struct {
	endpoint
	username, token string
	signer          ssh.Signer
	pins            pins
	ca              []byte
	// key is equal only for equal Remotes, so that none can use a connection that another has logged in to.
	key sessionKey
}

func (r Remote) parse() (*target, error) {
	endpoint, err := parseEndpoint(r.URL)
	if err != nil {
		return nil, err
	}
	t := &target{
		endpoint: endpoint, ca: r.CA, key: sha256.Sum256(fmt.Appendf(nil, "%q", r)),
		// A token that was piped in often ends in a newline.
		username: cmp.Or(r.Username, tokenUser), token: strings.TrimSpace(r.Token),
	}
	if strings.Contains(t.username, ":") || strings.ContainsFunc(t.username, unicode.IsControl) {
		return nil, errors.New("git.username must hold no colon or control character")
	}
	if len(r.CA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(r.CA) {
		return nil, errors.New("git.ca holds no certificate; it must be PEM, from -----BEGIN CERTIFICATE-----")
	}
	if t.pins, err = parseKnownHosts(r.KnownHosts, t.Address); err != nil {
		return nil, err
	}
	if t.Scheme == "ssh" && len(t.pins.trusted) == 0 {
		return nil, fmt.Errorf("git.knownHosts pins no key for %s; get its keys with `ssh-keyscan -p %s %s`, "+
			"check their fingerprints, and add them", t.server(), t.port(), t.Host)
	}
	if len(r.SSHKey) > 0 {
		if t.signer, err = parsePrivateKey(r.SSHKey); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func parsePrivateKey(key []byte) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey(key)
	if _, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return nil, errors.New("git.sshKey has a passphrase; use a key without one, or remove it with `ssh-keygen -p`")
	}
	if err != nil {
		return nil, errors.New("git.sshKey is not a private key in PEM or OpenSSH's format; " +
			"use the key's file that does not end in .pub")
	}
	return signer, nil
}
