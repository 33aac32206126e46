package compose

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/docker/cli/cli/compose/types"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Section is the top-level key under which objects of a kind are declared.
func Section(kind spec.ObjectKind) string {
	return string(kind) + "s"
}

// objects lists the configs and secrets in use, and tells the converter their names.
func (c *converter) objects() ([]spec.Object, error) {
	c.declared.Configs, c.declared.Secrets = map[string]types.ConfigObjConfig{}, map[string]types.SecretConfig{}
	c.secretNames = map[string]string{}
	var objects []spec.Object
	for _, kind := range []spec.ObjectKind{spec.Config, spec.Secret} {
		for _, n := range sortedEntries(c.root.Get(Section(kind))) {
			object, err := c.object(kind, n)
			if err != nil {
				return nil, err
			}
			if kind == spec.Config {
				c.declared.Configs[n.Key] = types.ConfigObjConfig{Name: object.Name}
			} else {
				c.declared.Secrets[n.Key] = types.SecretConfig{Name: object.Name}
				c.secretNames[n.Key] = object.LastingName()
			}
			objects = append(objects, object)
		}
	}
	return sortedObjects(objects), nil
}

func (c *converter) object(kind spec.ObjectKind, n *tree.Node) (spec.Object, error) {
	if n.Get("external").IsTrue() {
		return externalObject(kind, n)
	}
	if sealed := n.Get(manifest.Extension, syntax.SealedKey); sealed != nil {
		return c.sealedSecret(n, sealed.Text)
	}
	var data []byte
	switch content := n.Get("content"); {
	case content != nil:
		var err error
		if data, err = InlineData(n); err != nil {
			return spec.Object{}, err
		}
	case n.Get("driver").String() == "":
		return spec.Object{}, n.Errorf("has no source; " +
			"give it a file and deploy with `stackop apply`, or declare it `external: true`")
	}
	content, err := Describe(c.namespace.Name(), kind, n, data)
	if err != nil {
		return spec.Object{}, err
	}
	name := content.Name(content.Digest())
	return spec.Object{Kind: kind, Name: name, Content: name, Stock: content.Stock, Inline: &content.Inline}, nil
}

// InlineData is the content of a config that the file itself holds.
func InlineData(n *tree.Node) ([]byte, error) {
	content := n.Get("content")
	if n.Get(manifest.Extension, syntax.EncodingKey).String() == "" {
		return []byte(content.Text), nil
	}
	data, err := base64.StdEncoding.DecodeString(content.Text)
	if err != nil {
		return nil, content.Errorf("is not base64; encode it again, or remove the encoding")
	}
	return data, nil
}

func externalObject(kind spec.ObjectKind, n *tree.Node) (spec.Object, error) {
	object := spec.Object{Kind: kind, Name: cmp.Or(n.Get("name").String(), n.Key)}
	if kind == spec.Secret && strings.HasPrefix(strings.ToLower(object.Name), v1alpha1.ControllerService+".") {
		return object, n.Errorf("%s belongs to the controllers; use a secret of the stack's own", object.Name)
	}
	object.Stock = n.Get(manifest.Extension, syntax.StockKey).String()
	if object.Stock != "" {
		object.Content = object.Name
	}
	return object, nil
}
