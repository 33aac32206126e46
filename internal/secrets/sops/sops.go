// Package sops reads SOPS files that are encrypted for age recipients.
package sops

import (
	"errors"

	"filippo.io/age"
)

// ErrNoKey is matched by the error for a file that none of the given keys opens.
var ErrNoKey = errors.New("no key opens this SOPS file")

// Variable is an entry of a dotenv file.
type Variable struct {
	Name, Value string
	// Line is the entry's line in the encrypted file.
	Line      int
	Encrypted bool
}

// IsEncrypted reports whether data is a SOPS file in any format.
func IsEncrypted(_ string, _ []byte) bool { return false }

// Decrypt returns what `sops decrypt` prints.
func Decrypt(_ string, _ []byte, _ []age.Identity) ([]byte, error) { return nil, errors.ErrUnsupported }

// Variables decrypts a dotenv file to its entries.
func Variables(_ string, _ []byte, _ []age.Identity) ([]Variable, error) {
	return nil, errors.ErrUnsupported
}

// VariableNames is Variables with no key.
func VariableNames(_ string, _ []byte) ([]Variable, error) { return nil, errors.ErrUnsupported }

// ParseKeys reads age identities or an SSH private key.
func ParseKeys(_ []byte) ([]age.Identity, error) { return nil, errors.ErrUnsupported }

// LocalKeys finds a person's keys where sops looks.
func LocalKeys(_ func(string) string) ([]age.Identity, error) { return nil, errors.ErrUnsupported }
