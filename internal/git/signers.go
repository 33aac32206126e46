package git

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/stackop/stackop/internal/text"
)

// signatureNamespace keeps a signature that was made for something else from counting for a commit.
const signatureNamespace = "git"

// Verify returns an error unless one of allowedSigners made the commit's SSH signature. An entry holds public keys,
// or lines of git's allowed_signers file. As in git, a line's principals need not match the commit's author.
func (c Commit) Verify(allowedSigners []string) error {
	keys, err := parseSigners(allowedSigners)
	if err != nil {
		return err
	}
	const fix = "sign it with an SSH key that is in verify.allowedSigners"
	commit := "commit " + text.Commit(c.Hash)
	switch {
	case c.signature == "":
		return fmt.Errorf("%s is not signed; %s", commit, fix)
	case strings.HasPrefix(c.signature, "-----BEGIN PGP"):
		return fmt.Errorf("%s is signed with GPG, which is not checked; %s", commit, fix)
	case !strings.HasPrefix(c.signature, "-----BEGIN SSH SIGNATURE-----"):
		return fmt.Errorf("%s has a signature that is not an SSH one; %s", commit, fix)
	}
	signature, err := sshsig.Unarmor([]byte(c.signature))
	if err == nil {
		payload := strings.NewReader(c.payload)
		err = sshsig.Verify(payload, signature, signature.PublicKey, signature.HashAlgorithm, signatureNamespace)
	}
	if err != nil {
		return fmt.Errorf("%s has a signature that does not match it; %s", commit, fix)
	}
	if !containsKey(keys, signature.PublicKey) {
		return fmt.Errorf("%s is signed by the key %s, which verify.allowedSigners does not allow; "+
			"add that key, or sign with one that is there", commit, ssh.FingerprintSHA256(signature.PublicKey))
	}
	return nil
}

// ValidateSigners checks entries for Verify. An empty list is valid, and allows nobody.
func ValidateSigners(allowedSigners []string) error {
	_, err := parseSigners(allowedSigners)
	return err
}

// parseSigners returns the keys that may sign commits.
func parseSigners(entries []string) ([]ssh.PublicKey, error) {
	var keys []ssh.PublicKey
	for place, line := range keyLines("verify.allowedSigners", entries) {
		key, options, ok := parseSigner(line)
		if !ok {
			return nil, fmt.Errorf("%s is neither an SSH public key nor a line of an allowed_signers file; "+
				"use the content of the key's .pub file", place)
		}
		allowed, err := allowsCommits(options)
		if err != nil {
			return nil, fmt.Errorf("%s %w", place, err)
		}
		if allowed {
			keys = append(keys, key)
		}
	}
	if len(entries) > 0 && len(keys) == 0 {
		return nil, errors.New(`verify.allowedSigners has no key for the namespace "git"; add one`)
	}
	return keys, nil
}

var (
	principals = regexp.MustCompile(`^("[^"]*"|[^"\s]+)[ \t]+`)
	// startsWithOption matches a line that lacks principals, whose options must not be taken for them.
	startsWithOption = regexp.MustCompile(`(?i)^(\S*,)?(cert-authority[,\s]|(namespaces|valid-after|valid-before)=)`)
	namespacesOption = regexp.MustCompile(`^(?i:namespaces)="([^"]*)"$`)
)

func parseSigner(line string) (key ssh.PublicKey, options []string, ok bool) {
	if key, ok := parseBareKey(line); ok {
		return key, nil, true
	}
	if !startsWithOption.MatchString(line) {
		line = line[len(principals.FindString(line)):]
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	return key, options, err == nil
}

// allowsCommits honours the option namespaces, and refuses the others. Git compares valid-after and valid-before with
// the commit's own date, which the signer chooses, so they would not shut out a key that has leaked.
func allowsCommits(options []string) (bool, error) {
	allowed := true
	for _, option := range options {
		match := namespacesOption.FindStringSubmatch(option)
		if match == nil {
			return false, errors.New(`has an option other than namespaces="...", which is not supported; ` +
				"list the keys that may sign now, without it")
		}
		allowed = allowed && matchesList(strings.Split(match[1], ","), func(pattern string) bool {
			return matchesPattern(pattern, signatureNamespace)
		})
	}
	return allowed, nil
}
