package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Source deploys stacks from a git repository. The newest config of a name is in force.
//
// +kubebuilder:object:root=true
type Source struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SourceSpec `json:"spec"`
}

// SourceSpec says where the files are, and which stacks they make.
type SourceSpec struct {
	Git Git `json:"git"`

	// Stacks are named one by one. An entry with no files adds its settings to a discovered stack.
	Stacks []Stack `json:"stacks,omitempty"`
	// Discover is a pattern such as apps/*/compose.yml. Each match is a stack named after its directory.
	Discover string `json:"discover,omitempty"`
	// Defaults are the settings of every stack that does not give its own.
	Defaults StackSettings `json:"defaults,omitzero"`

	// Suspend stops all fetching and submitting. The stacks run on.
	Suspend bool `json:"suspend,omitempty"`

	// Verify keeps a commit from being deployed unless it is signed.
	Verify *Verify `json:"verify,omitempty"`
	// SOPSKeys are age or SSH private keys that SOPS files may be for, besides the controllers' own.
	SOPSKeys []Sealed `json:"sopsKeys,omitempty"`
	// Webhook lets the forge say that there has been a push.
	Webhook *Webhook `json:"webhook,omitempty"`
	// CommitStatus reports each commit's result to the forge.
	CommitStatus *CommitStatus `json:"commitStatus,omitempty"`
}

// Sealed is a value as `stackop seal` prints it: an armoured age file for the controllers' key.
type Sealed string

// Git is a repository and one of its commits. With no branch, tag, semver or commit, that is the default branch's.
type Git struct {
	// URL is https://, http://, ssh:// or USER@HOST:PATH.
	URL string `json:"url"`

	Branch string `json:"branch,omitempty"`
	Tag    string `json:"tag,omitempty"`
	// Semver is a range such as ~1.4. The highest tag in it is deployed.
	Semver string `json:"semver,omitempty"`
	// Commit is a whole hash.
	Commit string `json:"commit,omitempty"`

	// Interval is the time between polls. The default is 1m.
	Interval *metav1.Duration `json:"interval,omitempty"`

	// Username goes with the token. Few servers need one.
	Username string `json:"username,omitempty"`
	// Token is the password or access token for HTTPS.
	Token Sealed `json:"token,omitempty"`
	// CA holds certificates in PEM, which are trusted besides the usual ones.
	CA string `json:"ca,omitempty"`

	// SSHKey is the private deploy key.
	SSHKey Sealed `json:"sshKey,omitempty"`
	// KnownHosts are the server's keys, as `ssh-keyscan` prints them. No other is accepted.
	KnownHosts []string `json:"knownHosts,omitempty"`
}

// The limits and defaults of a Source.
const (
	DefaultInterval = time.Minute
	MinInterval     = time.Second
	// MaxStacks is the most stacks of one Source, named and discovered.
	MaxStacks = 500
	// MaxName leaves room for a suffix in a config's name.
	MaxName = 40
)

// Every is the time between polls.
func (g Git) Every() time.Duration {
	if g.Interval == nil {
		return DefaultInterval
	}
	return g.Interval.Duration
}

// Stack is one stack of a Source. Its paths start at the top of the repository.
type Stack struct {
	Name string `json:"name"`
	// Files are Compose files, of which later ones override earlier ones. The first may be a manifest.
	Files []string `json:"files,omitempty"`

	StackSettings `json:",inline"`
}

// StackSettings stand for the flags and the environment of `stackop apply`.
type StackSettings struct {
	// EnvFiles set ${VARIABLES}, as --env-file does.
	EnvFiles []string `json:"envFiles,omitempty"`
	// Variables override the env files, as the environment does.
	Variables map[string]string `json:"variables,omitempty"`
	Profiles  []string          `json:"profiles,omitempty"`

	// After names stacks of this Source that must first be Ready on the same commit.
	After []string `json:"after,omitempty"`

	// Adopt and Prune override the files' own settings.
	Adopt *bool `json:"adopt,omitempty"`
	Prune *bool `json:"prune,omitempty"`
	// SOPS decrypts the files of secrets, configs and variables that are SOPS files.
	SOPS *bool `json:"sops,omitempty"`
}

// Verify says whose commits may be deployed.
type Verify struct {
	// AllowedSigners are SSH public keys, or lines of git's allowed signers file.
	// +kubebuilder:validation:MinItems=1
	AllowedSigners []string `json:"allowedSigners"`
}

// Webhook is what a forge must prove to be heard.
type Webhook struct {
	Secret Sealed `json:"secret"`
}

// CommitStatus says where results go.
type CommitStatus struct {
	// Forge may be left out for github.com, gitlab.com, codeberg.org and gitea.com.
	// +kubebuilder:validation:Enum=GitHub;GitLab;Gitea
	Forge string `json:"forge,omitempty"`
	// API is the base URL of the forge's API. By default it is worked out from the repository's URL.
	API string `json:"api,omitempty"`
	// Token is the repository's own by default, if the API is on the same host.
	Token Sealed `json:"token,omitempty"`
	// Context names the status. The default is stackop/NAME.
	Context string `json:"context,omitempty"`
}

// Sync asks a Source to fetch now. It is Done once that has happened.
//
// +kubebuilder:object:root=true
type Sync struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SyncSpec `json:"spec"`
}

// SyncSpec names the Source.
type SyncSpec struct {
	Source string `json:"source"`
	// Resubmit names stacks to submit even if they have not changed in git.
	// That undoes a rollback, a hotfix or a delete.
	Resubmit []string `json:"resubmit,omitempty"`
}
