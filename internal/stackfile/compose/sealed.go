package compose

import (
	"cmp"
	"slices"
	"sync"

	"golang.org/x/crypto/argon2"

	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// The cost of one guess at a secret from its name: OWASP's first choice for
// argon2id. A change would rename every secret and restart its consumers.
const (
	argonPasses = 2
	argonKiB    = 19 * 1024
)

// SecretName names a secret by a slow, salted hash, so that the name does not give a short value away.
func (c *Content) SecretName(salt []byte) string {
	return c.Name(argon2.IDKey(c.Digest(), salt, argonPasses, argonKiB, 1, 32))
}

// naming keeps a controller's workers from each holding the hash's memory at once.
var naming sync.Mutex

// SecretNameInTurn is SecretName, one call at a time in the whole process.
func (c *Content) SecretNameInTurn(salt []byte) string {
	naming.Lock()
	defer naming.Unlock()
	return c.SecretName(salt)
}

// sealedSecret names the secret after its ciphertext. That name lasts until NameSealed gives it one after its value.
func (c *converter) sealedSecret(n *tree.Node, sealed string) (spec.Object, error) {
	// The limit on size is the value's, and is checked when that is opened.
	content, err := Describe(c.namespace.Name(), spec.Secret, n, []byte("sealed"))
	if err != nil {
		return spec.Object{}, err
	}
	content.Data = []byte(sealed)
	name := content.Name(content.Digest())
	content.Data, content.Sealed = nil, sealed
	return spec.Object{Kind: spec.Secret, Name: name, Content: name, Stock: content.Stock, Inline: &content.Inline}, nil
}

// NameOfValue is the name that a sealed secret has if it holds value. `stackop apply` gives a file the same one.
func NameOfValue(secret spec.Object, value, salt []byte) string {
	content := Content{Stock: secret.Stock, Inline: *secret.Inline}
	content.Data = value
	return content.SecretNameInTurn(salt)
}

// NameSealed returns a copy of stack in which the sealed secrets have new names. names is by their present ones.
func NameSealed(stack *spec.Stack, names map[string]string) *spec.Stack {
	named := *stack
	named.Services, named.Objects = slices.Clone(stack.Services), slices.Clone(stack.Objects)
	for i, object := range named.Objects {
		name, found := names[object.Name]
		if !found || !object.IsSealed() {
			continue
		}
		named.Objects[i].Name, named.Objects[i].Content = name, name
		for j, service := range named.Services {
			named.Services[j].Spec = spec.RenameObject(service.Spec, spec.Secret, object.Name, name)
		}
	}
	named.Objects = sortedObjects(named.Objects)
	return &named
}

// sortedObjects also drops repeats: two keys of a file can name one object.
func sortedObjects(objects []spec.Object) []spec.Object {
	slices.SortStableFunc(objects, func(a, b spec.Object) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.CompactFunc(objects, func(a, b spec.Object) bool { return a.Name == b.Name && a.Kind == b.Kind })
}
