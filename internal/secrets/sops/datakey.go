package sops

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

// A keyGroup is the age recipients that each have the same secret. It is empty if it has only other kinds.
type keyGroup []recipient

type recipient struct {
	name string
	// sealed is the group's secret, as an armoured age file.
	sealed string
}

var errOnlyAge = errors.New("the SOPS file needs a KMS, Vault or PGP key, but only age is read: " +
	"add an age recipient to .sops.yaml and run `sops updatekeys`")

// sealedField captures the group, if there is one, and the kind of key.
var sealedField = regexp.MustCompile(`^(key_groups__list_\d+__map_)?([a-z_]+?)__list_\d+__map_enc$`)

func (f fields) keyGroups() (groups []keyGroup, threshold int, err error) {
	byPrefix := map[string]keyGroup{}
	count := 0
	for _, name := range slices.Sorted(maps.Keys(f)) {
		match := sealedField.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		count++
		group := byPrefix[match[1]]
		if match[2] == "age" {
			// Most releases of sops escape the newlines in INI.
			sealed := strings.ReplaceAll(f[name], `\n`, "\n")
			group = append(group, recipient{f[strings.TrimSuffix(name, "enc")+"recipient"], sealed})
		}
		byPrefix[match[1]] = group
	}
	switch {
	case count == 0:
		return nil, 0, damaged("it lists no recipient")
	case count > maxRecipients:
		return nil, 0, fmt.Errorf("the SOPS file has over %d recipients: remove some", maxRecipients)
	}
	// sops ignores key_groups if any key stands outside them.
	if group, ok := byPrefix[""]; ok {
		return []keyGroup{group}, 1, nil
	}
	for _, prefix := range slices.Sorted(maps.Keys(byPrefix)) {
		groups = append(groups, byPrefix[prefix])
	}
	threshold, err = f.threshold(len(groups))
	return groups, threshold, err
}

func (f fields) threshold(groups int) (int, error) {
	text := strings.TrimSpace(f["shamir_threshold"])
	if groups == 1 || text == "" || text == "0" {
		return groups, nil
	}
	threshold, err := strconv.Atoi(text)
	if err != nil || threshold < 2 || threshold > groups {
		return 0, damaged("its shamir_threshold does not fit its key groups")
	}
	return threshold, nil
}

// dataKey returns the key of the file's values.
func (m metadata) dataKey(keys []age.Identity) ([]byte, error) {
	var secrets [][]byte
	var unopened []keyGroup
	var damage error
	for _, group := range m.groups {
		secret, err := group.open(keys)
		switch {
		case err == nil:
			secrets = append(secrets, secret)
		case !errors.Is(err, ErrNoKey):
			damage = err
		case len(group) > 0:
			unopened = append(unopened, group)
		}
	}
	switch missing := m.threshold - len(secrets); {
	case missing <= 0:
		return joinSecrets(secrets)
	case damage != nil:
		return nil, damage
	case missing > len(unopened):
		return nil, errOnlyAge
	case m.threshold > 1:
		return nil, fmt.Errorf("%w alone, which needs %d more of its key groups: give the keys of %s",
			ErrNoKey, missing, listRecipients(unopened))
	}
	return nil, fmt.Errorf("%w, which is encrypted for %s: give a recipient's key, or add yours with "+
		"`sops updatekeys`", ErrNoKey, listRecipients(unopened))
}

func joinSecrets(secrets [][]byte) ([]byte, error) {
	key := secrets[0]
	if len(secrets) > 1 {
		key = combineShares(secrets)
	}
	if len(key) != dataKeySize {
		return nil, damaged("its data key is malformed")
	}
	return key, nil
}

// open returns the group's secret, or ErrNoKey. One damaged recipient does not stop another's key.
func (g keyGroup) open(keys []age.Identity) ([]byte, error) {
	failure := ErrNoKey
	for _, r := range g {
		var secret []byte
		plain, err := age.Decrypt(armor.NewReader(strings.NewReader(r.sealed)), anyKey(keys))
		if err == nil {
			// A share is one byte longer than a key. One more byte shows that the secret is too long.
			secret, err = io.ReadAll(io.LimitReader(plain, dataKeySize+2))
		}
		if err == nil {
			return secret, nil
		}
		if !errors.Is(err, age.ErrIncorrectIdentity) {
			failure = damaged("the data key for %s is malformed", r)
		}
	}
	return nil, failure
}

// anyKey tries each of its keys, and may have none. It tries only what sops writes, which is one stanza and no
// passphrase, since anything else could ask for any amount of work.
type anyKey []age.Identity

func (keys anyKey) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if len(stanzas) != 1 || stanzas[0].Type == "scrypt" {
		return nil, age.ErrIncorrectIdentity
	}
	for _, key := range keys {
		if fileKey, err := key.Unwrap(stanzas); !errors.Is(err, age.ErrIncorrectIdentity) {
			return fileKey, err
		}
	}
	return nil, age.ErrIncorrectIdentity
}

var publicKey = regexp.MustCompile(`^(age1[a-z0-9]+|ssh-(ed25519|rsa) [A-Za-z0-9+/=]+)`)

// String returns the public key, shortened if it is long. The field could hold anything, so nothing else is shown.
func (r recipient) String() string {
	const longest = 80 // An ssh-ed25519 key fits.
	name := publicKey.FindString(r.name)
	switch {
	case name == "":
		return "an unnamed recipient"
	case len(name) > longest:
		return name[:16] + "..." + name[len(name)-16:]
	}
	return name
}

func listRecipients(groups []keyGroup) string {
	const most = 8
	all := slices.Concat(groups...)
	var names []string
	for _, r := range all[:min(len(all), most)] {
		names = append(names, r.String())
	}
	if len(all) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(all)-most)
	}
	return strings.Join(names, ", ")
}
