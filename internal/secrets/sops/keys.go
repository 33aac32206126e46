package sops

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"
)

var (
	errNoKeys     = errors.New("there is no private key in it: make one with `age-keygen`")
	errPassphrase = errors.New("the key has a passphrase, which cannot be asked for: use a key without one")
	errPlugin     = errors.New("the key needs an age plugin, which is not run: use a key from `age-keygen`")
)

// ParseKeys reads age identities, as in a keys.txt, or one OpenSSH or PEM private key, ed25519 or RSA.
// The identities of age plugins are skipped if there are others.
func ParseKeys(data []byte) ([]age.Identity, error) {
	text := withoutBOM(data)
	switch trimmed := bytes.TrimSpace(text); {
	case bytes.HasPrefix(trimmed, []byte(armor.Header)), bytes.HasPrefix(trimmed, []byte("age-encryption.org/")):
		return nil, errPassphrase
	case bytes.HasPrefix(trimmed, []byte("-----BEGIN ")):
		return parseSSHKey(trimmed)
	}
	return parseAgeKeys(string(text))
}

func parseSSHKey(text []byte) ([]age.Identity, error) {
	key, err := agessh.ParseIdentity(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errPassphrase
	}
	if err != nil {
		return nil, errors.New("this is not a valid ed25519 or RSA private key: use one, or a key from `age-keygen`")
	}
	return []age.Identity{key}, nil
}

// parseAgeKeys takes several keys on a line, as sops does in SOPS_AGE_KEY.
func parseAgeKeys(text string) ([]age.Identity, error) {
	var keys []age.Identity
	ifNone := errNoKeys
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			if strings.HasPrefix(word, "AGE-PLUGIN-") {
				ifNone = errPlugin
				continue
			}
			parsed, err := age.ParseIdentities(strings.NewReader(word))
			if err != nil {
				return nil, notAKey(word, number)
			}
			keys = append(keys, parsed...)
		}
	}
	if len(keys) == 0 {
		return nil, ifNone
	}
	return keys, nil
}

// notAKey stands in for the library's error, which may quote a part of the key.
func notAKey(word string, line int) error {
	if strings.HasPrefix(word, "age1") || strings.HasPrefix(word, "ssh-") {
		return fmt.Errorf("line %d is a public key: give the private one", line)
	}
	return fmt.Errorf("line %d is not a valid age key: give the whole line that starts with AGE-SECRET-KEY-", line)
}
