package git

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/stackop/stackop/internal/text"
)

// pins are the keys that known_hosts lines give for one server. The package knownhosts reads only files.
type pins struct {
	trusted, revoked []ssh.PublicKey
}

func parseKnownHosts(entries []string, server Address) (pins, error) {
	var found pins
	for place, line := range keyLines("git.knownHosts", entries) {
		if key, ok := parseBareKey(line); ok {
			found.trusted = append(found.trusted, key)
			continue
		}
		// A comment of several words is valid, but ParseKnownHosts refuses it.
		fields, beforeComment := strings.Fields(line), 3
		if strings.HasPrefix(line, "@") {
			beforeComment++
		}
		line = strings.Join(fields[:min(len(fields), beforeComment)], " ")
		marker, hosts, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		switch {
		case err != nil:
			return pins{}, fmt.Errorf("%s is neither a known_hosts line nor a public key; "+
				"use what `ssh-keyscan` prints", place)
		case !namesServer(hosts, server):
		case marker == "":
			found.trusted = append(found.trusted, key)
		case marker == "revoked":
			found.revoked = append(found.revoked, key)
		default:
			return pins{}, fmt.Errorf("%s has a marker other than @revoked, which is not supported; "+
				"pin the server's own key", place)
		}
	}
	return found, nil
}

// keyLines yields each line that is not blank or a comment, with words for where it is.
func keyLines(field string, entries []string) iter.Seq2[string, string] {
	return func(yield func(place, line string) bool) {
		for i, entry := range entries {
			lines := strings.Split(strings.TrimRight(strings.TrimPrefix(entry, "\uFEFF"), "\r\n"), "\n")
			for n, line := range lines {
				place := fmt.Sprintf("%s[%d]", field, i)
				if len(lines) > 1 {
					place = fmt.Sprintf("line %d of %s", n+1, place)
				}
				if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !yield(place, line) {
					return
				}
			}
		}
	}
}

// parseBareKey reads a line that starts with the key's type, such as "ssh-ed25519 AAAA... comment".
func parseBareKey(line string) (ssh.PublicKey, bool) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	return key, err == nil && len(options) == 0 && strings.HasPrefix(line, key.Type())
}

func namesServer(patterns []string, server Address) bool {
	names := []string{server.Host, "[" + server.Host + "]:" + server.port()}
	return matchesList(patterns, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return isHashOf(pattern, name) || matchesPattern(strings.ToLower(pattern), name)
		})
	})
}

// isHashOf reports whether hashed is "|1|salt|hash" for name, as `ssh-keygen -H` writes it.
func isHashOf(hashed, name string) bool {
	parts := strings.Split(hashed, "|")
	if len(parts) != 4 || parts[1] != "1" {
		return false
	}
	salt, err := base64.StdEncoding.DecodeString(parts[2])
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == parts[3]
}

// matchesList applies an OpenSSH pattern list: one pattern must match, and none that starts with "!" may.
func matchesList(patterns []string, matches func(pattern string) bool) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches(pattern) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// matchesPattern applies an OpenSSH pattern, in which only * and ? are special.
func matchesPattern(pattern, name string) bool {
	matched, err := path.Match(literalBrackets.Replace(pattern), name)
	return err == nil && matched
}

var literalBrackets = strings.NewReplacer(`[`, `\[`, `\`, `\\`)

// check returns an error unless the server's key is pinned.
func (p pins) check(server Address, key ssh.PublicKey) error {
	if containsKey(p.revoked, key) {
		return faultf("the host key of %s, %s, is revoked in git.knownHosts; give the server a new key and pin that",
			server.server(), ssh.FingerprintSHA256(key))
	}
	if containsKey(p.trusted, key) {
		return nil
	}
	var pinned []string
	for _, trusted := range p.trusted {
		pinned = append(pinned, ssh.FingerprintSHA256(trusted))
	}
	return faultf("the host key of %s is %s, but git.knownHosts pins %s; "+
		"if the server's key was changed on purpose, pin the new one",
		server.server(), ssh.FingerprintSHA256(key), text.List(text.Distinct(pinned)))
}

// algorithms puts those of the pinned keys first, so that a server with several keys shows a pinned one. The others
// follow so that a server with no such key still shows one, whose fingerprint the refusal can give.
func (p pins) algorithms() []string {
	var pinned, others []string
	for _, algorithm := range slices.Concat(hostKeyAlgorithms...) {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			keyType = ssh.KeyAlgoRSA
		}
		if slices.ContainsFunc(p.trusted, func(key ssh.PublicKey) bool {
			return key.Type() == keyType && !containsKey(p.revoked, key)
		}) {
			pinned = append(pinned, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(pinned, others...)
}

// hostKeyAlgorithms has a group for each kind of key, the best first.
var hostKeyAlgorithms = [][]string{
	{ssh.KeyAlgoED25519},
	{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
	{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256},
}

func containsKey(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(other ssh.PublicKey) bool {
		return bytes.Equal(other.Marshal(), key.Marshal())
	})
}
