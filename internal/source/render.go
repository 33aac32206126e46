package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"filippo.io/age"
	"k8s.io/utils/ptr"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/text"
)

// MaxRenderedBytes bounds the manifests, configs and secrets of one Source, which many stacks could make of one file.
const MaxRenderedBytes = 48 << 20

// Renderer does for each stack of a Source what `stackop apply` does before it stores anything.
type Renderer struct {
	Spec sourceapi.SourceSpec
	// Keys open SOPS files. KeyOptional and Strict are those of package bundle.
	Keys                []age.Identity
	KeyOptional, Strict bool
	// Salt may be nil.
	Salt func() ([]byte, error)
}

// Render returns the stacks of a commit, sorted by name. One whose files are as they were in previous, an earlier
// result of the same Renderer, is not read again. A fault in a stack's files is that stack's Err, and no error.
func (r Renderer) Render(ctx context.Context, tree git.Tree, previous []Stack) ([]Stack, error) {
	stacks, err := listStacks(r.Spec, tree)
	if err != nil {
		return nil, err
	}
	var pending []*Stack
	var wanted []string
	room := MaxRenderedBytes
	for i := range stacks {
		stack := &stacks[i]
		switch old := find(previous, stack.Name); {
		case stack.Err != nil:
		case old.isCurrent(stack.Stack, tree):
			*stack = old
			room -= old.size()
		default:
			pending = append(pending, stack)
			wanted = slices.Concat(wanted, stack.Files, stack.EnvFiles, slices.Collect(maps.Keys(old.read)))
		}
	}
	// A file names others, so they are fetched in rounds: one request for all that the last round found to be needed.
	requested := map[string]bool{}
	for len(pending) > 0 {
		for i, name := range wanted {
			wanted[i] = path.Clean(name)
			requested[wanted[i]] = true
		}
		if err := tree.Load(ctx, text.Distinct(wanted)); err != nil {
			return nil, err
		}
		if pending, wanted, err = r.round(ctx, pending, tree, requested, &room); err != nil {
			return nil, err
		}
	}
	return stacks, nil
}

// round renders the stacks whose files are all loaded. It returns the others, and what they lack.
func (r Renderer) round(
	ctx context.Context, pending []*Stack, tree git.Tree, requested map[string]bool, room *int,
) (left []*Stack, lacking []string, err error) {
	for _, stack := range pending {
		files := &recorder{tree: tree, requested: requested, read: map[string]string{}}
		rendered, err := r.render(stack.Stack, files)
		switch {
		case len(files.lacking) > 0:
			left, lacking = append(left, stack), append(lacking, files.lacking...)
		case err != nil || ctx.Err() != nil:
			return nil, nil, errors.Join(err, ctx.Err())
		case rendered.size() > *room:
			stack.Err = fmt.Errorf("with this stack, the Source's manifests, configs and secrets "+
				"pass the limit of %d MiB; move it to a second Source", MaxRenderedBytes>>20)
		default:
			*stack = rendered
			*room -= rendered.size()
		}
	}
	return left, lacking, nil
}

var errIncomplete = errors.New("some files are yet to be fetched")

// render fails only if the salt cannot be had, which is not the stack's fault.
func (r Renderer) render(entry sourceapi.Stack, files *recorder) (stack Stack, saltErr error) {
	options := r.options(entry, files)
	if r.Salt != nil {
		options.Salt = func() (salt []byte, err error) {
			if len(files.lacking) > 0 {
				return nil, errIncomplete // Naming secrets is slow, and this result will be dropped.
			}
			salt, saltErr = r.Salt()
			return salt, saltErr
		}
	}
	stack = Stack{Stack: entry, read: files.read}
	var loaded *bundle.Bundle
	if parallel.Recover(func() { loaded, stack.Err = bundle.Load(options) }) != nil {
		stack.Err = errors.New("its files made the Compose loader crash; `stackop validate` may show where")
		return stack, nil
	}
	if stack.Warnings = loaded.Warnings; stack.Err == nil {
		stack.Packed, stack.Err = manifest.Pack(loaded.Manifest)
	}
	if stack.Err == nil {
		stack.Bundle, stack.Digest, stack.Inputs = loaded, Digest(sha256.Sum256(stack.Packed)), stack.inputs()
	}
	return stack, saltErr
}

func (r Renderer) options(entry sourceapi.Stack, files *recorder) bundle.Options {
	options := bundle.Options{
		FS: files, Files: entry.Files, Stack: entry.Name, EnvFiles: entry.EnvFiles, Profiles: entry.Profiles,
		Adopt: entry.Adopt, Prune: entry.Prune, Strict: r.Strict, SaveMemory: true,
		Wording: bundle.Wording{
			SetVariable: "give it in the Source, under the stack's variables or envFiles", EnvFiles: "under envFiles",
		},
		SOPS: bundle.SOPS{
			Decrypt: ptr.Deref(entry.SOPS, false), Keys: r.Keys, KeyOptional: r.KeyOptional, RefuseEnvFiles: true,
		},
	}
	for name, value := range entry.Variables {
		options.Environ = append(options.Environ, name+"="+value)
	}
	return options
}

// Digest shortens the SHA-256 of a revision's data to the form that a Submission keeps.
func Digest(sum [sha256.Size]byte) string { return hex.EncodeToString(sum[:12]) }

func (s Stack) inputs() string {
	settings := s.Stack
	settings.After = nil
	// Strings and maps of them always encode, and in the order of their keys.
	encoded, _ := json.Marshal(struct {
		Settings sourceapi.Stack
		Files    map[string]string
	}{settings, s.read})
	return Digest(sha256.Sum256(encoded))
}

// isCurrent reports whether rendering entry from tree would give s again.
func (s Stack) isCurrent(entry sourceapi.Stack, tree git.Tree) bool {
	if s.Bundle == nil || !reflect.DeepEqual(s.Stack, entry) {
		return false
	}
	for name, id := range s.read {
		if idOf(tree, name) != id {
			return false
		}
	}
	return true
}

func (s Stack) size() (bytes int) {
	if s.Bundle == nil {
		return 0
	}
	for _, config := range s.Bundle.Configs {
		bytes += len(config.Data)
	}
	for _, secret := range s.Bundle.Secrets {
		bytes += len(secret.Data)
	}
	return bytes + len(s.Bundle.Manifest)
}

// find returns the zero Stack if there is none of that name.
func find(stacks []Stack, name string) Stack {
	if i := slices.IndexFunc(stacks, func(s Stack) bool { return s.Name == name }); i >= 0 {
		return stacks[i]
	}
	return Stack{}
}
