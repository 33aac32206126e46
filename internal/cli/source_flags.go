package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/stackfile/tree"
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
	flags.StringVar(&spec.Discover, "discover", "", "Make a stack of each match of `PATTERN`, named after its directory")
	flags.StringArrayVar(&spec.Defaults.EnvFiles, "env-file", nil, "Read ${VARIABLES} from this `PATH` in the repository")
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
	flags.StringVar(&f.fingerprint, "fingerprint", "", "Pin the server's key that has this `SHA256:...`, without asking")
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
	spec.Git.Token, spec.Git.SSHKey = files.sealed(f.token), files.sealed(f.sshKey)
	spec.Git.CA, spec.Git.KnownHosts = string(tree.Transcode(files.read(f.ca))), files.lines(f.knownHosts)
	for _, name := range f.sopsKeys {
		spec.SOPSKeys, spec.Defaults.SOPS = append(spec.SOPSKeys, files.sealed(name)), cmp.Or(spec.Defaults.SOPS, new(true))
	}
	if f.signers != "" {
		spec.Verify = &sourceapi.Verify{AllowedSigners: files.lines(f.signers)}
	}
	if f.webhookSecret != "" {
		spec.Webhook = &sourceapi.Webhook{Secret: files.sealed(f.webhookSecret)}
	}
	if f.status.Token = files.sealed(f.statusToken); f.reports || f.status != (sourceapi.CommitStatus{}) {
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

func (f *flagFiles) read(name string) (data []byte) {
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
	if failure, ok := errors.AsType[*os.PathError](f.err); ok {
		// The name is not repeated, since the token itself is an easy thing to give by mistake.
		f.err = fmt.Errorf("a file that a flag names cannot be read (%w); give the file's path, not its content", failure.Err)
	}
	return data
}

func (f *flagFiles) lines(name string) (lines []string) {
	for line := range strings.Lines(string(tree.Transcode(f.read(name)))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// sealed is for credentials, which are all text, however an editor has saved them.
func (f *flagFiles) sealed(name string) sourceapi.Sealed {
	value := tree.Transcode(f.read(name))
	if name == "" || f.err != nil {
		return ""
	}
	var sealed string
	sealed, f.err = f.add.sealer.Seal(value)
	f.add.plaintext[sealed] = value
	return sourceapi.Sealed(sealed)
}
