// Package source turns a Source and a commit into stacks that are ready to be stored. The controller, `source add`
// and `validate` all use it, so that they agree with each other, and with `stackop apply`, whose loader it calls.
package source

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/stackfile/manifest"
)

// Parse reads a Source, and checks all that needs neither a key nor a network. A fault is a *manifest.Error.
func Parse(file string, data []byte) (*sourceapi.Source, error) {
	return manifest.ParseSource(file, data, func(s *sourceapi.Source) field.ErrorList { return check(s.Spec) })
}

func check(spec sourceapi.SourceSpec) field.ErrorList {
	at, g := field.NewPath("spec"), spec.Git
	address, err := git.ParseURL(g.URL)
	if err != nil {
		return fault(at.Child("git", "url"), err)
	}
	errs := slices.Concat(
		checkLogin(g, address, at.Child("git")),
		fault(at.Child("git"), git.Remote{URL: g.URL, KnownHosts: g.KnownHosts, CA: []byte(g.CA)}.Validate()),
		fault(at.Child("git"), RefOf(g).Validate()),
	)
	if spec.Verify != nil {
		err := git.ValidateSigners(spec.Verify.AllowedSigners)
		errs = append(errs, fault(at.Child("verify", "allowedSigners"), err)...)
	}
	if spec.CommitStatus != nil {
		_, _, err := locateForge(spec)
		errs = append(errs, fault(at.Child("commitStatus"), err)...)
	}
	return errs
}

func checkLogin(g sourceapi.Git, address git.Address, at *field.Path) field.ErrorList {
	switch isSSH := address.Scheme == "ssh"; {
	case isSSH && g.Token != "":
		return field.ErrorList{field.Forbidden(at.Child("token"),
			"is not used over SSH; give it as commitStatus.token, or remove it")}
	case isSSH && g.SSHKey == "":
		return field.ErrorList{field.Required(at.Child("sshKey"), "give the output of `stackop seal < DEPLOY_KEY`")}
	case isSSH && len(g.KnownHosts) == 0:
		return field.ErrorList{field.Required(at.Child("knownHosts"),
			"give the server's keys, which `ssh-keyscan` prints, after checking their fingerprints")}
	case !isSSH && g.SSHKey != "":
		return field.ErrorList{field.Forbidden(at.Child("sshKey"), "needs an SSH URL; change the URL, or remove it")}
	}
	return nil
}

func fault(at *field.Path, err error) field.ErrorList {
	if err == nil {
		return nil
	}
	return field.ErrorList{field.Forbidden(at, err.Error())}
}

// RefOf says which commit a Source asks for.
func RefOf(g sourceapi.Git) git.Ref {
	return git.Ref{Branch: g.Branch, Tag: g.Tag, Semver: g.Semver, Commit: g.Commit}
}

// Warnings are what deserves attention in a valid Source.
func Warnings(spec sourceapi.SourceSpec) []string {
	if address, _ := git.ParseURL(spec.Git.URL); address.Scheme != "http" {
		return nil
	}
	warning := "the URL is plain http://, so anyone on the network's path can choose what the swarm runs"
	if spec.Git.Token != "" {
		warning += ", and read the token"
	}
	return []string{warning + "; use https:// or SSH"}
}
