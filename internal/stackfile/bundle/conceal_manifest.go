package bundle

import (
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// ConcealedManifest returns a stored manifest for printing. It hides every secret, whatever holds a
// decrypted value and, unless showEnv is set, the values of variables and of checks' headers.
func ConcealedManifest(data []byte, decrypted Decrypted, showEnv bool) ([]byte, error) {
	root, compose, err := manifest.ParseWhole(data)
	if err != nil {
		return nil, err
	}
	// Anchors are kept under x- keys, and have been filled in wherever they are used.
	isUnused := func(n *tree.Node) bool {
		return n.Key == "build" || (strings.HasPrefix(n.Key, "x-") && n.Key != manifest.Extension)
	}
	for _, n := range slices.Concat([]*tree.Node{root, root.Get("spec"), compose}, compose.Get("services").Children()) {
		n.Remove(isUnused)
	}
	for _, secret := range compose.Get("secrets").Children() {
		hide(secret.Get("content"), secret.Get(manifest.Extension, syntax.SealedKey))
	}
	if !showEnv {
		hide(root.Get("spec", "variables").Children()...)
		hide(compose.Get(manifest.Extension, "variables").Children()...)
		for _, service := range compose.Get("services").Children() {
			hideEnvironment(service.Get("environment"))
			hideHeaders(service.Get(manifest.Extension))
		}
		hideHeaders(root.Get("spec"))
		hideHeaders(compose.Get(manifest.Extension))
	}
	_ = root.Walk(func(n *tree.Node) error {
		if decrypted.In(strings.ReplaceAll(n.String(), "$$", "$")) {
			hide(n)
		}
		n.Key = decrypted.Hide(n.Key)
		return nil
	})
	return tree.Encode(root)
}

func hideEnvironment(environment *tree.Node) {
	if !environment.Is(tree.List) {
		hide(environment.Children()...)
		return
	}
	for _, entry := range environment.Children() {
		if name, _, hasValue := strings.Cut(entry.String(), "="); hasValue {
			entry.SetText(name + "=" + Hidden)
		}
	}
}

func hideHeaders(settings *tree.Node) {
	for _, check := range settings.Get("rollout", "checks").Children() {
		for _, kind := range check.Children() {
			hide(kind.Get("headers").Children()...)
		}
	}
}

// hide passes over a node that is absent or empty.
func hide(nodes ...*tree.Node) {
	for _, n := range nodes {
		if n.String() != "" {
			n.SetText(Hidden)
		}
	}
}
