package manifest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// MaxConfigBytes is the most data that Swarm keeps in one config.
const MaxConfigBytes = 1000*1024 - 1

// Encode writes a Stack as YAML, with its Compose file as a mapping. Equal stacks give equal bytes.
func Encode(doc *Document) ([]byte, error) {
	envelope := doc.Stack
	envelope.TypeMeta, envelope.Spec.Compose = typeMeta(v1alpha1.KindStack), ""
	text, err := yaml.Marshal(envelope)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the stack %s: %w", envelope.Name, err)
	}
	root, err := tree.Parse("", text)
	if err != nil {
		return nil, err
	}
	root.Get("spec").Set("compose", doc.Compose.Clone())
	return tree.Encode(root)
}

// EncodeAction writes an Action as YAML.
func EncodeAction(spec v1alpha1.ActionSpec) []byte {
	text := fmt.Appendf(nil, "apiVersion: %s\nkind: %s\nspec:\n  stack: %q\n  verb: %q\n",
		v1alpha1.APIVersion, v1alpha1.KindAction, spec.Stack, spec.Verb)
	if spec.Revision != 0 {
		text = fmt.Appendf(text, "  revision: %d\n", spec.Revision)
	}
	if spec.Service != "" {
		text = fmt.Appendf(text, "  service: %q\n", spec.Service)
	}
	if spec.Replicas != nil {
		text = fmt.Appendf(text, "  replicas: %d\n", *spec.Replicas)
	}
	flag := func(name string, isSet bool) {
		if isSet {
			text = fmt.Appendf(text, "  %s: true\n", name)
		}
	}
	flag("reset", spec.Reset)
	flag("now", spec.Now)
	flag("imagesOnly", spec.ImagesOnly)
	return text
}

// WithImages returns a stored Stack manifest with other image lines. images gives a service's, or "" to leave it.
func WithImages(data []byte, images func(service string) string) ([]byte, error) {
	root, compose, err := ParseWhole(data)
	if err != nil {
		return nil, err
	}
	for _, service := range compose.Get("services").Children() {
		if image := images(service.Key); image != "" && service.Is(tree.Mapping) {
			service.Set("image", service.NewText(image))
		}
	}
	if data, err = tree.Encode(root); err != nil {
		return nil, err
	}
	return Pack(data)
}

// Pack makes a manifest fit in a config, by gzip if it must.
func Pack(data []byte) ([]byte, error) {
	const fix = "split the stack, or let `stackop apply` store its configs apart"
	if len(data) <= MaxConfigBytes {
		return data, nil
	}
	if len(data) > tree.MaxBytes {
		return nil, &Error{
			Cause: fmt.Sprintf("the manifest has %d bytes and the limit is %d; %s", len(data), tree.MaxBytes, fix),
		}
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write(data); err != nil {
		return nil, fmt.Errorf("cannot compress the manifest: %w", err)
	}
	if err := writer.Close(); err != nil {
		return nil, fmt.Errorf("cannot compress the manifest: %w", err)
	}
	if packed.Len() > MaxConfigBytes {
		return nil, &Error{Cause: fmt.Sprintf("the manifest has %d bytes, or %d compressed, and a config holds %d; %s",
			len(data), packed.Len(), MaxConfigBytes, fix)}
	}
	return packed.Bytes(), nil
}

func isPacked(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0x1f, 0x8b})
}

// unpack expands gzip data up to limit bytes. With an error it returns what it could read.
func unpack(data []byte, limit int64) ([]byte, error) {
	if !isPacked(data) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, limit))
}
