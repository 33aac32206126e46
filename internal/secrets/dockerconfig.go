package secrets

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/registry"

	"github.com/stackop/stackop/internal/text"
)

const (
	dockerHub = "docker.io"
	// dockerHubKey is the key under which `docker login` stores Docker Hub's login.
	dockerHubKey = "https://index.docker.io/v1/"
)

// configFile is the part of a config.json that concerns logins.
type configFile struct {
	Auths   Credentials       `json:"auths"`
	Helpers map[string]string `json:"credHelpers"`
}

// parseDockerConfig returns the logins in a config.json, even with an error about those that are kept elsewhere.
func parseDockerConfig(data []byte) (Credentials, error) {
	var config configFile
	// The parser's error quotes its input, so it is dropped.
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &config) != nil {
		return nil, errors.New("not a Docker config.json")
	}
	logins := config.Auths.canonical()
	if len(logins) == 0 {
		return nil, errors.New(`no login under "auths"; one that a credential helper keeps is not in the file`)
	}
	var missing []string
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(config.Auths)), maps.Keys(config.Helpers)) {
		if _, found := logins[CanonicalHost(key)]; !found {
			missing = append(missing, CanonicalHost(key))
		}
	}
	if missing = text.Distinct(missing); len(missing) > 0 {
		return logins, fmt.Errorf("no login for %s; one that a credential helper keeps is not in the file",
			text.List(missing))
	}
	return logins, nil
}

// CanonicalHost returns the registry that an address stands for, however `docker login` spelt it.
func CanonicalHost(address string) string {
	host, _ := splitAddress(address)
	switch host {
	case "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com":
		return dockerHub
	}
	return host
}

func splitAddress(address string) (host, path string) {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, path, _ = strings.Cut(strings.ToLower(address), "/")
	return host[strings.LastIndex(host, "@")+1:], strings.Trim(path, "/")
}

// canonical has one key for each registry, and no entry that is only an address.
func (c Credentials) canonical() Credentials {
	byHost := Credentials{}
	bestLast := func(a, b string) int { return cmp.Or(cmp.Compare(rankOfKey(a), rankOfKey(b)), cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(c), bestLast) {
		if login := c[key]; IsLogin(login) && rankOfKey(key) != keyOfToken {
			byHost[CanonicalHost(key)] = login
		}
	}
	return byHost
}

// IsLogin reports whether c holds more than an address.
func IsLogin(c registry.AuthConfig) bool {
	return cmp.Or(c.Username, c.Password, c.Auth, c.IdentityToken, c.RegistryToken) != ""
}

// keyRank says which of several keys for one registry wins. The highest does.
type keyRank int

const (
	// keyOfToken holds an OAuth token of Docker Hub's browser login, which no registry takes as a password.
	keyOfToken keyRank = iota
	keyOfRepository
	keyOfRegistry
	// keyOfDocker is the one that `docker` looks for first.
	keyOfDocker
)

func rankOfKey(key string) keyRank {
	host := CanonicalHost(key)
	switch _, path := splitAddress(key); {
	case key == dockerHubKey, key == host && host != dockerHub:
		return keyOfDocker
	case path == "", path == "v1", path == "v2":
		return keyOfRegistry
	case host == dockerHub && (path == "v1/access-token" || path == "v1/refresh-token"):
		return keyOfToken
	default:
		return keyOfRepository
	}
}
