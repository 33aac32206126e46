package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"filippo.io/age"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/secrets/sops"
)

// Access is a Source's credentials, opened.
type Access struct {
	Remote   git.Remote
	SOPSKeys []age.Identity
	// Forge is nil if the Source reports no commit statuses.
	Forge *forge.Repository
}

// Unseal opens a sealed value. Its error reads on from the value's name.
type Unseal func(sealed string) ([]byte, error)

// opener keeps the first error of several values.
type opener struct {
	unseal Unseal
	err    error
}

func (o *opener) open(field string, sealed sourceapi.Sealed) []byte {
	if sealed == "" || o.err != nil {
		return nil
	}
	value, err := o.unseal(string(sealed))
	if err == nil && len(bytes.TrimSpace(value)) == 0 {
		err = errors.New("holds nothing; seal the value again")
	}
	if err != nil {
		o.err = fmt.Errorf("spec.%s %w", field, err)
	}
	return value
}

// word drops what `echo` and editors put around a token.
func (o *opener) word(field string, sealed sourceapi.Sealed) string {
	return string(bytes.TrimSpace(bytes.TrimPrefix(o.open(field, sealed), []byte("\uFEFF"))))
}

// Open opens the credentials of a Source that Parse has passed.
func Open(spec sourceapi.SourceSpec, unseal Unseal) (Access, error) {
	o, g := &opener{unseal: unseal}, spec.Git
	access := Access{Remote: git.Remote{
		URL: g.URL, Username: g.Username, Token: o.word("git.token", g.Token), CA: []byte(g.CA),
		SSHKey: o.open("git.sshKey", g.SSHKey), KnownHosts: g.KnownHosts,
	}}
	for i, sealed := range spec.SOPSKeys {
		field := fmt.Sprintf("sopsKeys[%d]", i)
		keys, err := sops.ParseKeys(o.open(field, sealed))
		if err != nil && o.err == nil {
			o.err = fmt.Errorf("spec.%s: %w", field, err)
		}
		access.SOPSKeys = append(access.SOPSKeys, keys...)
	}
	if spec.Webhook != nil {
		o.word("webhook.secret", spec.Webhook.Secret)
	}
	if spec.CommitStatus != nil {
		repository, token, err := locateForge(spec)
		repository.Token = o.word("commitStatus.token", token)
		access.Forge, o.err = &repository, cmp.Or(o.err, err)
	}
	if o.err != nil {
		return Access{}, o.err
	}
	return access, access.Remote.Validate()
}

// WebhookSecret is empty if the Source has none that can be opened.
func WebhookSecret(spec sourceapi.SourceSpec, unseal Unseal) []byte {
	if spec.Webhook == nil {
		return nil
	}
	return []byte((&opener{unseal: unseal}).word("webhook.secret", spec.Webhook.Secret))
}

// locateForge also chooses the token. The repository's own goes to no other host.
func locateForge(spec sourceapi.SourceSpec) (forge.Repository, sourceapi.Sealed, error) {
	address, err := git.ParseURL(spec.Git.URL)
	if err != nil {
		return forge.Repository{}, "", err
	}
	settings := spec.CommitStatus
	kind := cmp.Or(forge.Kind(settings.Forge), forge.KindOfHost(address.Host))
	repository, err := forge.Locate(kind, address.Scheme, address.Host, address.Port, address.Path, settings.API)
	repository.CA = []byte(spec.Git.CA)
	switch {
	case err != nil || settings.Token != "":
		return repository, settings.Token, err
	case spec.Git.Token == "":
		return repository, "", errors.New("needs a token; give the output of `stackop seal` as commitStatus.token")
	case !repository.SharesHost(address.Scheme, address.Host, address.Port):
		return repository, "", errors.New("its API is on another host than the repository, which git.token is not " +
			"sent to; give one for that host as commitStatus.token")
	}
	return repository, spec.Git.Token, nil
}
