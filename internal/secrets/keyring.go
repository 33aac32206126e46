package secrets

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/docker/docker/api/types/registry"
	"golang.org/x/crypto/argon2"

	"github.com/stackop/stackop/internal/secrets/sops"
)

// Where the controllers find their secrets: in SecretsDir, under these targets.
const (
	SecretsDir         = "/run/secrets"
	KeyTarget          = "key"
	KeysTarget         = "keys"          // more age or SSH private keys
	RegistryAuthTarget = "registry-auth" // a Docker config.json
	WebhookTarget      = "webhook"       // a URL
)

const fingerprintBytes = 8

// Keyring holds what a controller needs to open sealed values and registry credentials.
// A nil Keyring holds nothing. It is safe for concurrent use.
type Keyring struct {
	identity *age.X25519Identity
	others   []age.Identity
	mounted  map[string]login
}

// Logins are one stack's credentials. The zero value has none.
type Logins struct {
	byHost map[string]login
}

type login struct{ auth, fingerprint string }

// For returns the encoded credential for image's registry, and a fingerprint
// of it that is safe to store and the same on every replica. Both are empty if
// there is no such credential.
func (l Logins) For(image string) (auth, fingerprint string) {
	if len(l.byHost) == 0 {
		return "", ""
	}
	found := l.byHost[RegistryOf(image)]
	return found.auth, found.fingerprint
}

// LoadKeyring reads the secrets at KeyTarget, KeysTarget and RegistryAuthTarget, any of
// which may be missing. Even with an error, the Keyring holds what could be read.
func LoadKeyring(secretsDir string) (*Keyring, error) {
	k := &Keyring{mounted: map[string]login{}}
	return k, errors.Join(
		readSecret(secretsDir, KeyTarget, k.loadIdentity),
		readSecret(secretsDir, KeysTarget, k.loadOthers),
		readSecret(secretsDir, RegistryAuthTarget, k.loadDockerConfig),
	)
}

func readSecret(dir, target string, load func([]byte) error) error {
	data, err := os.ReadFile(filepath.Join(dir, target))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = load(data)
	}
	if err != nil {
		return fmt.Errorf("the controllers' secret %q: %w", target, err)
	}
	return nil
}

// Parsers quote their input, so their errors are dropped here and below.
func (k *Keyring) loadIdentity(data []byte) error {
	identity, err := age.ParseX25519Identity(string(bytes.TrimSpace(data)))
	if err != nil {
		return errors.New("not an age identity")
	}
	k.identity = identity
	return nil
}

func (k *Keyring) loadOthers(data []byte) (err error) {
	k.others, err = sops.ParseKeys(data)
	return err
}

// Identities are all the private keys that the controllers have.
func (k *Keyring) Identities() []age.Identity {
	switch {
	case k == nil:
		return nil
	case k.identity == nil:
		return slices.Clone(k.others)
	default:
		return append([]age.Identity{k.identity}, k.others...)
	}
}

func (k *Keyring) loadDockerConfig(data []byte) error {
	logins, err := parseDockerConfig(data)
	return errors.Join(err, k.add(k.mounted, logins))
}

// Open unseals a stack's Credentials configs, given oldest first. For each
// registry the newest login wins, and any wins over the mounted secret until it
// is dropped. Even with an error, the Logins hold what could be opened.
func (k *Keyring) Open(sealed [][]byte) (Logins, error) {
	if k == nil {
		k = &Keyring{}
	}
	if len(sealed) == 0 {
		return Logins{k.mounted}, nil
	}
	logins := make(map[string]login, len(k.mounted)+len(sealed))
	maps.Copy(logins, k.mounted)
	var failure error
	for _, data := range sealed {
		if registries, isDrop := droppedBy(data); isDrop {
			for _, address := range registries {
				host := CanonicalHost(address)
				logins[host] = cmp.Or(k.mounted[host], noLogin)
			}
		} else if k.identity == nil {
			failure = ErrNoKey
		} else if err := k.unseal(logins, data); err != nil {
			failure = fmt.Errorf("cannot open registry credentials (%w): "+
				"apply again with --with-registry-auth, or drop them with `stackop logout`", err)
		}
	}
	return Logins{logins}, failure
}

func (k *Keyring) unseal(into map[string]login, sealed []byte) error {
	plain, err := age.Decrypt(bytes.NewReader(sealed), k.identity)
	if err != nil {
		return errors.New("they are not sealed to the controllers' key")
	}
	var c Credentials
	if json.NewDecoder(plain).Decode(&c) != nil {
		return errors.New("they are damaged")
	}
	return k.add(into, c)
}

func (k *Keyring) add(into map[string]login, c Credentials) error {
	var failure error
	for host, config := range c.canonical() {
		// The engine reads a name and a password, and not config.json's packed form, which wins as it does in `docker`.
		if config.Auth != "" {
			pair, err := base64.StdEncoding.DecodeString(config.Auth)
			name, password, found := strings.Cut(string(pair), ":")
			if err != nil || !found {
				failure = fmt.Errorf("the login for %s is not base64 of NAME:PASSWORD", host)
				continue
			}
			config.Username, config.Password = name, strings.Trim(password, "\x00")
		}
		config.Auth = ""
		auth, err := registry.EncodeAuthConfig(config)
		if err != nil {
			return err
		}
		into[host] = login{auth: auth, fingerprint: k.fingerprint(host, config)}
	}
	return failure
}

// fingerprint ends up in a label, so it must be of no use for guessing a
// password. Without a key it falls back on a slow hash.
func (k *Keyring) fingerprint(host string, c registry.AuthConfig) string {
	plain := fmt.Appendf(nil, "%q", []string{host, c.Username, c.Password, c.IdentityToken, c.RegistryToken})
	if k.identity == nil {
		const passes, memoryKiB, threads = 2, 19 * 1024, 1
		salt := []byte("stackop login " + host)
		return hex.EncodeToString(argon2.IDKey(plain, salt, passes, memoryKiB, threads, fingerprintBytes))
	}
	mac := hmac.New(sha256.New, []byte(k.identity.String()))
	mac.Write(plain)
	return hex.EncodeToString(mac.Sum(nil)[:fingerprintBytes])
}
