package manifest

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

const (
	sourceGroup = "source.stackop.swarm/"
	// MaxSourceBytes leaves a config room for the status of its stacks.
	MaxSourceBytes = 256 << 10
)

// IdentifySource says whether data is a Source or a Sync, without trusting it to be valid.
// The kind is empty if it is neither. The name is the Source's, or empty if no legal one can be told.
func IdentifySource(data []byte) (kind v1alpha1.Kind, name string) {
	head := readHeader(data)
	switch {
	case !strings.HasPrefix(head.apiVersion, sourceGroup):
		return "", ""
	case strings.EqualFold(head.kind, string(sourceapi.KindSync)):
		kind, name = sourceapi.KindSync, head.source
	case strings.EqualFold(head.kind, string(sourceapi.KindSource)) || head.hasGit || !head.otherKind:
		kind, name = sourceapi.KindSource, head.name
	}
	if len(sourceapi.ValidateName(name, nil)) > 0 {
		name = ""
	}
	return kind, name
}

// ParseSource reads a Source. check is called if it is otherwise valid, and its errors get their lines too.
func ParseSource(file string, data []byte, check func(*sourceapi.Source) field.ErrorList) (*sourceapi.Source, error) {
	if len(data) > MaxSourceBytes {
		return nil, tree.Position{File: file}.Errorf("has %d bytes and the limit is %d; use discover, or two Sources",
			len(data), MaxSourceBytes)
	}
	var source sourceapi.Source
	root, err := parseInSourceGroup(file, data, sourceapi.KindSource, &source)
	if root.Get("spec", "verify").Is(tree.Null) {
		source.Spec.Verify = &sourceapi.Verify{} // A list that is indented wrongly must not turn verification off.
	}
	if err == nil {
		err = locate(root, source.Validate())
	}
	if err == nil {
		err = locate(root, check(&source))
	}
	if err != nil {
		return nil, err
	}
	return &source, nil
}

// ParseSync reads a Sync.
func ParseSync(data []byte) (sourceapi.SyncSpec, error) {
	var sync sourceapi.Sync
	root, err := parseInSourceGroup("", data, sourceapi.KindSync, &sync)
	if err == nil {
		err = locate(root, sync.Validate())
	}
	return sync.Spec, err
}

func parseInSourceGroup[T any](file string, data []byte, kind v1alpha1.Kind, target *T) (*tree.Node, error) {
	root, err := Parse(file, data)
	if err != nil {
		return nil, err
	}
	if err := checkType(root, sourceapi.APIVersion, kind); err != nil {
		return nil, err
	}
	return root, decode(root, target)
}

// EncodeSource writes a Source as YAML.
func EncodeSource(source sourceapi.Source) ([]byte, error) {
	source.TypeMeta = metav1.TypeMeta{APIVersion: sourceapi.APIVersion, Kind: string(sourceapi.KindSource)}
	text, err := yaml.Marshal(source)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the Source %s: %w", source.Name, err)
	}
	root, err := tree.Parse("", text)
	if err != nil {
		return nil, err
	}
	return tree.Encode(root)
}

// WithSuspend returns a Source's manifest with spec.suspend set, or left out. The rest means what it did.
func WithSuspend(data []byte, suspend bool) ([]byte, error) {
	root, err := Parse("", data)
	if err != nil {
		return nil, err
	}
	spec := root.Get("spec")
	if !spec.Is(tree.Mapping) {
		return nil, missing(cmp.Or(spec, root), "spec", "store a valid Source first")
	}
	spec.Take("suspend")
	if suspend {
		spec.Ensure("suspend").SetBool(true)
	}
	return tree.Encode(root)
}

// EncodeSync writes a Sync as YAML.
func EncodeSync(spec sourceapi.SyncSpec) []byte {
	text := fmt.Appendf(nil, "apiVersion: %s\nkind: %s\nspec:\n  source: %q\n",
		sourceapi.APIVersion, sourceapi.KindSync, spec.Source)
	if len(spec.Resubmit) > 0 {
		text = append(text, "  resubmit:\n"...)
	}
	for _, stack := range spec.Resubmit {
		text = fmt.Appendf(text, "    - %q\n", stack)
	}
	return text
}
