package secrets

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// Sealer turns values into armoured age files that the controllers can open.
type Sealer struct{ recipients []age.Recipient }

// NewSealer seals to the swarm's key, and also to any others: age recipients or SSH public keys.
func NewSealer(ctx context.Context, e engine.Engine, others []string) (Sealer, error) {
	var s Sealer
	for _, other := range others {
		recipient, err := parseRecipient(strings.TrimSpace(other))
		if err != nil {
			// It is not repeated, since a private key is an easy thing to give by mistake.
			return Sealer{}, errors.New("a recipient is neither an age public key (age1...) nor an SSH public key")
		}
		s.recipients = append(s.recipients, recipient)
	}
	own, err := findRecipient(ctx, e)
	s.recipients = append(s.recipients, own)
	return s, err
}

func parseRecipient(text string) (age.Recipient, error) {
	if strings.HasPrefix(text, "ssh-") {
		return agessh.ParseRecipient(text)
	}
	return age.ParseX25519Recipient(text)
}

// Seal gives another text at each call.
func (s Sealer) Seal(value []byte) (string, error) {
	var sealed bytes.Buffer
	armoured := armor.NewWriter(&sealed)
	plain, err := age.Encrypt(armoured, s.recipients...)
	if err == nil {
		_, err = plain.Write(value)
		err = errors.Join(err, plain.Close(), armoured.Close())
	}
	if err != nil {
		return "", fmt.Errorf("cannot seal the value: %w", err)
	}
	return sealed.String(), nil
}

var (
	errOtherKey = errors.New("is sealed to another key than the controllers'; seal it again with `stackop seal`, " +
		"or give them that key with `stackop install --keys-secret`")
	errDamaged = errors.New("is damaged; seal it again with `stackop seal`")
	errKeyless = errors.New("cannot be opened, as the controllers have no key; run `stackop install`")
)

// Unseal opens what a Sealer or `age --armor` made. Its error reads on from the name of the value.
func (k *Keyring) Unseal(sealed string) ([]byte, error) { return Unseal(sealed, k.Identities()) }

// Unseal is Keyring.Unseal with any keys.
func Unseal(sealed string, keys []age.Identity) ([]byte, error) {
	if len(keys) == 0 {
		return nil, errKeyless
	}
	// YAML and editors fold, indent and rewrap the lines, which package armor would refuse.
	body := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(sealed), armor.Header), armor.Footer)
	binary, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err != nil {
		return nil, errDamaged
	}
	plain, err := age.Decrypt(bytes.NewReader(binary), keys...)
	if _, otherKey := errors.AsType[*age.NoIdentityMatchError](err); otherKey {
		return nil, errOtherKey
	} else if err != nil {
		return nil, errDamaged
	}
	value, err := io.ReadAll(plain)
	if err != nil {
		return nil, errDamaged
	}
	return value, nil
}
