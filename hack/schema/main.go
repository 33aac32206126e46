// Command schema turns the definitions that controller-gen prints into JSON
// schemas for editors, and writes them to the directory that it is given.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
)

type schema = map[string]any

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: controller-gen crd ... output:stdout | schema DIR")
	}
	if err := run(os.Stdin, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(definitions io.Reader, dir string) error {
	kinds, err := readKinds(definitions)
	if err != nil {
		return err
	}
	for _, kind := range []string{"Stack", "Action", "Service", "Source", "Sync"} {
		if kinds[kind] == nil {
			return fmt.Errorf("no definition of %s", kind)
		}
	}
	stack, action := manifest(kinds, v1alpha1.APIVersion, "Stack"), manifest(kinds, v1alpha1.APIVersion, "Action")
	source, sync := manifest(kinds, sourceapi.APIVersion, "Source"), manifest(kinds, sourceapi.APIVersion, "Sync")
	stack["required"] = []string{"apiVersion", "kind", "metadata", "spec"}
	source["required"] = stack["required"]
	spec, service := property(stack, "spec"), property(kinds["Service"], "spec")

	// In a bare Compose file, the top-level x-stackop is the spec without its compose.
	settings := maps.Clone(properties(spec))
	delete(settings, "compose")
	bare := composeFile(service)
	properties(bare)["x-stackop"] = schema{"type": "object", "additionalProperties": false, "properties": settings}

	embedded := property(spec, "compose")
	maps.Copy(embedded, composeFile(service))
	embedded["type"] = []string{"object", "string"}

	return errors.Join(write(dir, "stack.json", stack), write(dir, "action.json", action), write(dir, "compose.json", bare),
		write(dir, "source.json", source), write(dir, "sync.json", sync))
}

func readKinds(r io.Reader) (map[string]schema, error) {
	kinds := map[string]schema{}
	for decoder := yaml.NewDecoder(r); ; {
		var definition struct {
			Spec struct {
				Names    struct{ Kind string }
				Versions []struct{ Schema map[string]schema }
			}
		}
		if err := decoder.Decode(&definition); errors.Is(err, io.EOF) {
			return kinds, nil
		} else if err != nil {
			return nil, err
		}
		for _, version := range definition.Spec.Versions {
			kinds[definition.Spec.Names.Kind] = strict(version.Schema["openAPIV3Schema"])
		}
	}
}

// strict makes a misspelt field an error, as it is to stackop, and drops Kubernetes' extensions.
func strict(s schema) schema {
	maps.DeleteFunc(s, func(key string, _ any) bool { return strings.HasPrefix(key, "x-kubernetes-") })
	for name := range properties(s) {
		strict(property(s, name))
		s["additionalProperties"] = false
	}
	if items, ok := s["items"].(schema); ok {
		strict(items)
	}
	return s
}

func manifest(kinds map[string]schema, apiVersion, kind string) schema {
	s := kinds[kind]
	s["required"] = []string{"apiVersion", "kind", "spec"}
	maps.Copy(properties(s), schema{
		"apiVersion": schema{"const": apiVersion},
		"kind":       schema{"const": kind},
		"metadata":   schema{"type": "object", "properties": schema{"name": schema{"type": "string"}}},
	})
	return s
}

// composeFile describes only what stackop adds; editors have a schema for the rest.
func composeFile(settings schema) schema {
	service := schema{"type": "object", "properties": schema{"x-stackop": settings}}
	return schema{"type": "object", "properties": schema{"services": schema{"type": "object", "additionalProperties": service}}}
}

func properties(s schema) schema {
	all, _ := s["properties"].(schema)
	return all
}

func property(s schema, name string) schema {
	one, _ := properties(s)[name].(schema)
	return one
}

func write(dir, name string, s schema) error {
	s["$schema"] = "http://json-schema.org/draft-07/schema#"
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o644)
}
