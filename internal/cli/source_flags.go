package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/text"
)

// sourceFlags are those of `source add` that are not simply a field of the manifest.
type sourceFlags struct {
	stack            string
	files, variables []string
	interval         time.Duration

	// These name files.
	token, sshKey, knownHosts, ca, signers, webhookSecret, statusToken string
	sopsKeys                                                           []string

	fingerprint string
	status      sourceapi.CommitStatus
	reports     bool
	recipients  []string

	yes, dryRun, detach bool
}

func (f *sourceFlags) addTo(cmd *cobra.Command, spec *sourceapi.SourceSpec) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&spec.Git.Branch, "branch", "", "Deploy this `BRANCH` (default: the repository's own)")
	flags.StringVar(&spec.Git.Tag, "tag", "", "Deploy this `TAG`")
	flags.StringVar(&spec.Git.Semver, "semver", "", "Deploy the highest tag in this `RANGE`, such as ~1.4")
	flags.StringVar(&spec.Git.Commit, "commit", "", "Deploy this `HASH`")
	flags.DurationVar(&f.interval, "interval", 0, "Time between polls (default 1m)")

	flags.StringSliceVarP(&f.files, "compose-file", "c", nil,
		"`PATH` of a Compose file in the repository; later ones override earlier ones")
	flags.StringVar(&f.stack, "stack", "", "`NAME` of the stack that the files make (default: the Source's)")
	flags.StringVar(&spec.Discover, "discover", "",
		"Make a stack of each match of `PATTERN`, named after its directory")
	flags.StringArrayVar(&spec.Defaults.EnvFiles, "env-file", nil,
		"Read ${VARIABLES} from this `PATH` in the repository")
	flags.StringArrayVar(&f.variables, "var", nil, "Set a variable, as `NAME=VALUE`")
	flags.StringSliceVar(&spec.Defaults.Profiles, "profile", nil, "Include the services of this Compose `PROFILE`")
	flags.BoolFunc("adopt", "Take over services that docker stack deploy made", setBool(&spec.Defaults.Adopt))
	flags.BoolFunc("prune", "Remove services that are no longer in the files", setBool(&spec.Defaults.Prune))
	flags.BoolFunc("sops", "Decrypt SOPS files", setBool(&spec.Defaults.SOPS))
	flags.StringArrayVar(&f.sopsKeys, "sops-key", nil, "`FILE` with an age or SSH private key for SOPS files")

	flags.StringVar(&f.token, "token-file", "", "`FILE` with the token for HTTPS, or - for standard input")
	flags.StringVar(&spec.Git.Username, "username", "", "`NAME` that goes with the token")
	flags.StringVar(&f.ca, "ca-file", "", "`FILE` with the certificate of a private authority")
	flags.StringVar(&f.sshKey, "ssh-key", "", "`FILE` with the private deploy key")
	flags.StringVar(&f.knownHosts, "known-hosts", "", "`FILE` with the server's keys, as ssh-keyscan prints them")
	flags.StringVar(&f.fingerprint, "fingerprint", "", "Pin the server's key with this `SHA256:...`, without asking")
	flags.StringVar(&f.signers, "allowed-signers", "", "`FILE` with the SSH keys that commits must be signed by")

	flags.StringVar(&f.webhookSecret, "webhook-secret-file", "", "`FILE` with the secret of the forge's push webhook")
	flags.BoolVar(&f.reports, "commit-status", false, "Report each commit's result to the forge")
	flags.StringVar(&f.status.Forge, "forge", "", "`KIND` of forge to report to: GitHub, GitLab or Gitea")
	flags.StringVar(&f.status.API, "forge-api", "", "`URL` of its API (default: from the repository's)")
	flags.StringVar(&f.statusToken, "forge-token-file", "", "`FILE` with its token (default: the repository's)")

	addRecipientFlag(cmd, &f.recipients)
	flags.BoolVarP(&f.yes, "yes", "y", false, "Store the Source without asking; this accepts no host key")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the manifest, and store nothing")
	flags.BoolVarP(&f.detach, "detach", "d", false, "Exit once the Source is stored")
	cmd.MarkFlagsMutuallyExclusive("branch", "tag", "semver", "commit")
	cmd.MarkFlagsMutuallyExclusive("known-hosts", "fingerprint")
}

// completeManifest reads the files that the flags name, seals the credentials, and pins the server's key.
func (a *sourceAdd) completeManifest(ctx context.Context, address git.Address) error {
	f, spec, files := a.flags, &a.manifest.Spec, &flagFiles{add: a}
	if f.interval != 0 {
		spec.Git.Interval = &metav1.Duration{Duration: f.interval}
	}
	if f.stack != "" && len(f.files) == 0 && spec.Discover != "" {
		return errors.New("--stack names the stack of -c; those of --discover are named after their directories")
	}
	if len(f.files) > 0 {
		spec.Stacks = []sourceapi.Stack{{Name: cmp.Or(f.stack, a.name), Files: f.files}}
	}
	for _, pair := range f.variables {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return fmt.Errorf("--var %s has no value; write NAME=VALUE", name)
		}
		spec.Defaults.Variables = mapWith(spec.Defaults.Variables, name, value)
	}
	spec.Git.Token, spec.Git.SSHKey = files.sealed("token-file", f.token), files.sealed("ssh-key", f.sshKey)
	spec.Git.CA, spec.Git.KnownHosts = string(files.read("ca-file", f.ca)), files.lines("known-hosts", f.knownHosts)
	for _, name := range f.sopsKeys {
		spec.SOPSKeys = append(spec.SOPSKeys, files.sealed("sops-key", name))
		spec.Defaults.SOPS = cmp.Or(spec.Defaults.SOPS, new(true))
	}
	if f.signers != "" {
		spec.Verify = &sourceapi.Verify{AllowedSigners: files.lines("allowed-signers", f.signers)}
	}
	if f.webhookSecret != "" {
		spec.Webhook = &sourceapi.Webhook{Secret: files.sealed("webhook-secret-file", f.webhookSecret)}
	}
	f.status.Token, f.status.Forge = files.sealed("forge-token-file", f.statusToken), spellForge(f.status.Forge)
	if f.reports || f.status != (sourceapi.CommitStatus{}) {
		spec.CommitStatus = &f.status
	}
	switch {
	case files.err != nil || address.Scheme != "ssh":
		return files.err
	case f.sshKey == "":
		return errors.New("an SSH URL needs a deploy key: make one with `ssh-keygen -t ed25519 -N '' -f deploy_key`, " +
			"give deploy_key.pub to the forge, and add --ssh-key deploy_key")
	case f.knownHosts == "":
		return a.pinHostKey(ctx)
	}
	return nil
}

// spellForge lets --forge be in any case.
func spellForge(given string) string {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Gitea} {
		if strings.EqualFold(given, string(kind)) {
			return string(kind)
		}
	}
	return given
}

// flagsOfFields has the flag that sets each field of the manifest.
var flagsOfFields = map[string]string{
	"git.branch": "--branch", "git.tag": "--tag", "git.semver": "--semver", "git.commit": "--commit",
	"git.interval": "--interval", "git.username": "--username", "git.token": "--token-file", "git.ca": "--ca-file",
	"git.sshKey": "--ssh-key", "git.knownHosts": "--known-hosts", "verify.allowedSigners": "--allowed-signers",
	"commitStatus.forge": "--forge", "commitStatus.api": "--forge-api", "commitStatus.token": "--forge-token-file",
}

var fieldName = regexp.MustCompile(`\b(git|verify|commitStatus)\.\w+`)

// withFlagsOfFields is for errors that are worded for a manifest, which the user has not written.
func withFlagsOfFields(err error) error {
	if err == nil {
		return nil
	}
	var hints []string
	for _, field := range text.Distinct(fieldName.FindAllString(err.Error(), -1)) {
		if flag, found := flagsOfFields[field]; found {
			hints = append(hints, flag+" sets "+field)
		}
	}
	if len(hints) == 0 {
		return err
	}
	return fmt.Errorf("%w\nHere, %s", err, strings.Join(hints, ", and "))
}

func mapWith(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

// pinHostKey pins one key, the one that was checked. A server in the middle could pass on the real one beside its own.
func (a *sourceAdd) pinHostKey(ctx context.Context) error {
	g := &a.manifest.Spec.Git
	keys, err := git.ScanHostKeys(ctx, g.URL)
	if err != nil {
		return err
	}
	best := keys[max(slices.IndexFunc(keys, func(key git.HostKey) bool { return key.Type == "ssh-ed25519" }), 0)]
	if wanted := a.flags.fingerprint; wanted != "" {
		i := slices.IndexFunc(keys, func(key git.HostKey) bool { return key.Fingerprint == wanted })
		if i < 0 {
			return fmt.Errorf("the server has no key with the fingerprint %s; its %s key has %s",
				wanted, best.Type, best.Fingerprint)
		}
		g.KnownHosts = []string{keys[i].Line}
		return nil
	}
	a.err.Say(fmt.Sprintf("The server's %s key has the fingerprint %s.", best.Type, best.Fingerprint))
	if !a.confirm(ctx, "Is that the one that the forge publishes?") {
		return errors.New("nothing was stored; check the fingerprint, and answer yes or give it as --fingerprint")
	}
	g.KnownHosts = []string{best.Line}
	return nil
}

// flagFiles reads the files that flags name, and keeps the first error. An empty name reads as nothing.
type flagFiles struct {
	add       *sourceAdd
	readStdin bool
	err       error
}

// read gives UTF-8, however an editor has saved the file.
func (f *flagFiles) read(flag, name string) (data []byte) {
	switch {
	case name == "" || f.err != nil:
		return nil
	case name != "-":
		data, f.err = os.ReadFile(name)
	case f.readStdin:
		f.err = errors.New("only one flag can read standard input")
	default:
		f.readStdin = true
		data, f.err = f.add.readValue()
	}
	data = tree.Transcode(data)
	if failure, ok := errors.AsType[*os.PathError](f.err); ok {
		// The name is not repeated, since the token itself is an easy thing to give by mistake.
		f.err = fmt.Errorf("the file of --%s cannot be read (%w); give its path, not its content", flag, failure.Err)
	} else if f.err == nil && len(bytes.TrimSpace(data)) == 0 {
		f.err = fmt.Errorf("the file of --%s is empty", flag)
	}
	return data
}

func (f *flagFiles) lines(flag, name string) (lines []string) {
	for line := range strings.Lines(string(f.read(flag, name))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

func (f *flagFiles) sealed(flag, name string) sourceapi.Sealed {
	value := f.read(flag, name)
	if name == "" || f.err != nil {
		return ""
	}
	var sealed string
	sealed, f.err = f.add.sealer.Seal(value)
	f.add.plaintext[sealed] = value
	return sourceapi.Sealed(sealed)
}
