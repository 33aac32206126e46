// Package bundle reads a user's files for a client. It resolves
// all that the controllers never read (variables, env files, relative paths,
// several files, include, extends, profiles) as `docker stack deploy` would, and
// gives a self-contained manifest with the configs and secrets that go with it.
package bundle

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// maxValues leaves room for the rest of the manifest.
const maxValues = tree.MaxValues - 10_000

// Options says what to load.
type Options struct {
	// FS is where every file is read. Unless it is a HostFS, no path may leave it and a bind mount's source must be
	// absolute. It follows symbolic links itself, so it must keep them inside: os.Root does, and os.DirFS does not.
	// If it is nil, no file can be read.
	FS fs.FS
	// Files are merged in order. The first may be a manifest, and relative paths
	// start from its directory. The name - stands for Stdin.
	Files []string
	Stdin io.Reader
	// Stack may be empty if the files name the stack.
	Stack string
	// DefaultStack names a stack that nothing else does.
	DefaultStack string

	// Environ is as os.Environ gives it. It overrides EnvFiles, and they the files' own variables.
	Environ  []string
	EnvFiles []string
	Wording  Wording
	// Profiles are those of COMPOSE_PROFILES if none are given.
	Profiles []string

	// Adopt, Prune and Images override the files where they are set.
	Adopt, Prune *bool
	Images       v1alpha1.ImagePolicy

	// Strict makes any warning an error, unless it is only advice.
	Strict bool
	// Inline puts the configs into the manifest, so that it needs only its secrets.
	// Such a manifest is for printing, so a decrypted variable or config in it is an error.
	Inline bool
	// Seal, if set, puts the secrets into the manifest too.
	Seal func(value []byte) (string, error)
	SOPS SOPS
	// APIVersion is the engine's, or empty for the newest.
	APIVersion string
	// Salt gives the swarm's salt, and is called only if a secret needs a name.
	// Without it, secrets get names that do not depend on their values.
	Salt func() ([]byte, error)
	// SaveMemory names one secret at a time. Each takes 19 MiB.
	SaveMemory bool
}

// Wording replaces the advice that speaks of the command line.
type Wording struct {
	// SetVariable says how to set one, and EnvFiles where those were named.
	SetVariable, EnvFiles string
}

// Bundle is a stack that is ready to be stored.
type Bundle struct {
	Name string
	// Manifest is YAML, to be passed through manifest.Pack. Equal input gives equal bytes.
	Manifest []byte
	// Stack is what the controllers will make of Manifest.
	Stack *spec.Stack
	// Configs and Secrets must exist before Manifest is stored.
	Configs []swarm.ConfigSpec
	Secrets []Secret
	// Warnings give the user's own files and lines.
	Warnings []string

	Decrypted Decrypted
	// DecryptedLabel is the revision's LabelDecrypted, or empty.
	DecryptedLabel string
	// Unopened lists the SOPS files for which SOPS.KeyOptional put a stand-in. Such a Bundle must not be deployed.
	Unopened []string
}

// Secret is a secret to create.
type Secret struct {
	swarm.SecretSpec
	// Command creates it from a POSIX shell. It does not hold the value.
	Command string
}

// Load reads a stack. A fault in the input is a *manifest.Error. With any
// error the Bundle holds the warnings so far, which often explain it.
func Load(options Options) (*Bundle, error) {
	l := &loader{Options: options, envFileErrors: map[string]error{}, includedIn: map[declaration]*project{}}
	bundle, err := l.load()
	if err != nil {
		warnings := l.decrypted.concealWarnings(l.warnings.List())
		return &Bundle{Warnings: warnings}, l.decrypted.concealError(l.warnings.Explain(err))
	}
	faults := l.decrypted.concealWarnings(l.warnings.WithoutAdvice(bundle.Warnings))
	bundle.Warnings = l.decrypted.concealWarnings(bundle.Warnings)
	bundle.Decrypted, bundle.Unopened = l.decrypted.Decrypted, text.Distinct(l.decrypted.unopened)
	if options.Strict && len(faults) > 0 {
		return &Bundle{Warnings: bundle.Warnings}, &manifest.Error{
			Cause: fmt.Sprintf("--strict allows no warning, and the first of %d is: %s", len(faults), faults[0]),
		}
	}
	return bundle, nil
}

// ImagePolicy is the policy that a value of `docker stack deploy --resolve-image` stands for.
func ImagePolicy(resolveImage string) (v1alpha1.ImagePolicy, error) {
	switch resolveImage {
	case "":
		return "", nil
	case "always":
		return v1alpha1.ImagesRefresh, nil
	case "changed":
		return v1alpha1.ImagesPinned, nil
	case "never":
		return v1alpha1.ImagesUnresolved, nil
	}
	return "", fmt.Errorf("--resolve-image %q is not known; use always, changed or never", resolveImage)
}

// loader is the state of one call to Load.
type loader struct {
	Options
	variables manifest.Variables
	warnings  tree.Warnings
	decrypted decrypted

	// inherited counts the values that extends has copied.
	inherited int
	included  includeCost
	// includedIn holds the project that each included declaration comes from.
	includedIn map[declaration]*project
	// envFileErrors holds, by service, the failure to read an env file. It counts only if a profile keeps the service.
	envFileErrors map[string]error
}

func (l *loader) load() (*Bundle, error) {
	doc, err := l.document()
	if err != nil {
		return nil, err
	}
	settings := &doc.Stack.Spec
	settings.Variables = nil
	settings.Adopt = ptr.Deref(l.Adopt, settings.Adopt)
	settings.Prune = ptr.Deref(l.Prune, settings.Prune)
	settings.Images = cmp.Or(l.Images, settings.Images)

	bundle := &Bundle{Name: doc.Stack.Name}
	if err := l.selectServices(doc.Compose); err != nil {
		return nil, err
	}
	l.nameBuiltImages(bundle.Name, doc.Compose)
	if err := l.storeObjects(bundle, doc); err != nil {
		return nil, err
	}
	if l.Inline {
		if err := l.decrypted.refuseToPrint(doc.Compose); err != nil {
			return nil, err
		}
	}
	placed := l.decrypted.valuesIn(doc.Compose)
	// Converting the tree, rather than the bytes made from it, keeps the user's lines.
	manifest.Escape(doc.Compose)
	if bundle.Stack, err = compose.Convert(doc, l.APIVersion); err != nil {
		return nil, err
	}
	bundle.Warnings = l.warnings.List()
	for _, warning := range bundle.Stack.Warnings {
		if !slices.Contains(bundle.Warnings, warning) {
			bundle.Warnings = append(bundle.Warnings, warning)
		}
	}
	if bundle.Manifest, err = encode(doc); err != nil {
		return nil, err
	}
	bundle.DecryptedLabel, err = placed.label(bundle.Manifest)
	return bundle, err
}

func (l *loader) selectServices(root *tree.Node) error {
	profiles := l.Profiles
	if len(profiles) == 0 {
		profiles = strings.Split(l.variables.Values[compose.ProfilesVariable], ",")
	}
	compose.SelectProfiles(root, profiles, &l.warnings)
	for _, service := range root.Get("services").Children() {
		if err := l.envFileErrors[service.Key]; err != nil {
			return err
		}
	}
	return nil
}

// nameBuiltImages gives a service that has only a build the image that Docker Compose makes of it.
func (l *loader) nameBuiltImages(stack string, root *tree.Node) {
	project := strings.ToLower(stack)
	for _, service := range root.Get("services").Children() {
		if service.Get("build") == nil || service.Get("image") != nil {
			continue
		}
		image := project + "-" + strings.ToLower(service.Key)
		service.Set("image", service.NewText(image))
		l.warnings.Add(service.Take("build"), "Swarm builds nothing, so the service runs only on nodes where "+
			"`docker compose -p %s build` has made %s; push the image, and give it as `image:`", project, image)
	}
}

// encode writes the manifest, and makes sure that a controller could store and read it.
func encode(doc *manifest.Document) ([]byte, error) {
	doc.Compose.Take("name")
	for _, service := range doc.Compose.Get("services").Children() {
		service.Take("build") // its arguments often hold tokens, and Swarm has no use for them
	}
	// The limits on a file apply again to the manifest, in which every alias and range is written out.
	if size := doc.Compose.Size(); size > maxValues {
		return nil, &manifest.Error{
			Cause: fmt.Sprintf("written out, the stack has %d values and the limit is %d; split it", size, maxValues),
		}
	}
	data, err := manifest.Encode(doc)
	if err != nil {
		return nil, err
	}
	_, err = manifest.Pack(data)
	return data, err
}
