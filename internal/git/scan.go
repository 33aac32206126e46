package git

import (
	"context"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// HostKey is a key that an SSH server showed. Nothing vouches for it until a person has checked its fingerprint.
type HostKey struct {
	// Line is for known_hosts, Type is like "ssh-ed25519", and Fingerprint is like "SHA256:...".
	Line, Type, Fingerprint string
}

// ScanHostKeys returns the keys of the server of an SSH URL, the best first, as ssh-keyscan does. It does not log in.
func ScanHostKeys(ctx context.Context, url string) ([]HostKey, error) {
	endpoint, err := parseEndpoint(url)
	if err != nil {
		return nil, err
	}
	if endpoint.Scheme != "ssh" {
		return nil, errors.New("only the server of an SSH URL has host keys")
	}
	c, end := newCall(ctx, &target{endpoint: endpoint}, Limits{}.withDefaults(), DefaultResolveTimeout)
	defer end()

	var keys []HostKey
	for _, algorithms := range hostKeyAlgorithms {
		var key ssh.PublicKey
		if key, err = c.hostKey(algorithms); err == nil {
			line := knownhosts.Line([]string{endpoint.hostPort()}, key)
			keys = append(keys, HostKey{Line: line, Type: key.Type(), Fingerprint: ssh.FingerprintSHA256(key)})
		} else if _, lacksKind := errors.AsType[*ssh.AlgorithmNegotiationError](err); !lacksKind {
			return nil, c.explain(err)
		}
	}
	if len(keys) == 0 {
		return nil, c.explain(err)
	}
	return keys, nil
}

// shownKey ends a handshake once the server has shown its key.
type shownKey struct{ key ssh.PublicKey }

func (shownKey) Error() string { return "the host key was shown" }

func (c *call) hostKey(algorithms []string) (ssh.PublicKey, error) {
	c.progress()
	_, err := dialSSH(c.ctx, c, &ssh.ClientConfig{
		HostKeyAlgorithms: algorithms,
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return shownKey{key} },
	})
	if shown, ok := errors.AsType[shownKey](err); ok {
		return shown.key, nil
	}
	return nil, err
}
