package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// Fields are the fields of a service that are newer than our types, each as JSON. A key is
// a path with dots, such as TaskTemplate.ContainerSpec.Mounts.0.FutureFlag.
type Fields map[string]string

// stowLabel is where a relay has the real engine store them: on the container for
// those of the task template, so that a change restarts tasks, and on the service for the rest.
const stowLabel = "lab.newer-fields"

func isNewer(name string) bool {
	return strings.HasPrefix(name, "Future") || name == "SwapBytes" || name == "MemorySwappiness"
}

// NewerFields reads those of a service, at the engine's own API version.
func (n *Node) NewerFields(t testing.TB, service string) Fields {
	t.Helper()
	whole, err := n.request(t, http.MethodGet, "/services/"+service, nil)
	if err != nil {
		t.Fatal(err)
	}
	fields := Fields{}
	fields.take(asObject(whole)["Spec"], "")
	return fields
}

// SetFields updates a service as a newer CLI would. The fields need not be newer ones.
func (n *Node) SetFields(t testing.TB, service string, fields Fields) {
	t.Helper()
	Eventually(t, "the engine takes the update of "+service, func() error {
		whole, err := n.request(t, http.MethodGet, "/services/"+service, nil)
		if err != nil {
			return err
		}
		spec, version := asObject(whole)["Spec"], asObject(asObject(whole)["Version"])["Index"]
		fields.put(spec)
		_, err = n.request(t, http.MethodPost, fmt.Sprintf("/services/%s/update?version=%s", service, version), spec)
		return err
	})
}

func (n *Node) request(t testing.TB, method, route string, document any) (any, error) {
	t.Helper()
	var body io.Reader
	if document != nil {
		body = bytes.NewReader(encode(document))
	}
	request, err := http.NewRequestWithContext(t.Context(), method, "http://engine/v"+n.APIVersion(t)+route, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.transport().RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := decode(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %v", method, route, response.Status, answer)
	}
	return answer, err
}

// stow moves a spec's newer fields into labels, or drops them.
func stow(spec any, keep bool) {
	ofTask, ofService := Fields{}, Fields{}
	template := asObject(spec)["TaskTemplate"]
	ofTask.take(template, "")
	ofService.take(spec, "")
	label := func(owner any, fields Fields) {
		if keep && len(fields) > 0 {
			child(owner, "Labels").(map[string]any)[stowLabel] = string(encode(fields))
		}
	}
	label(asObject(template)["ContainerSpec"], ofTask)
	label(spec, ofService)
}

// unstow undoes stow in every spec of a document, or only hides its labels.
func unstow(node any, show bool) {
	for _, owner := range []any{asObject(node)["ContainerSpec"], node} {
		labels := asObject(asObject(owner)["Labels"])
		if text, stowed := labels[stowLabel].(string); stowed {
			delete(labels, stowLabel)
			var fields Fields
			if err := json.Unmarshal([]byte(text), &fields); err == nil && show {
				fields.put(node)
			}
		}
	}
	for _, inner := range children(node) {
		unstow(inner, show)
	}
}

// take moves the newer fields that are set out of a document.
func (f Fields) take(node any, prefix string) {
	for name, value := range children(node) {
		if !isNewer(name) {
			f.take(value, prefix+name+".")
			continue
		}
		delete(asObject(node), name)
		if value != nil {
			f[prefix+name] = string(encode(value))
		}
	}
}

func (f Fields) put(document any) {
	for path, text := range f {
		names, parent := strings.Split(path, "."), document
		for _, name := range names[:len(names)-1] {
			parent = child(parent, name)
		}
		asObject(parent)[names[len(names)-1]] = json.RawMessage(text)
	}
}

// child adds an object where there is nothing.
func child(parent any, name string) any {
	if children(parent)[name] == nil {
		asObject(parent)[name] = map[string]any{}
	}
	return children(parent)[name]
}

// children are an object's fields, or a list's elements by their index.
func children(node any) map[string]any {
	list, isList := node.([]any)
	if !isList {
		return asObject(node)
	}
	elements := map[string]any{}
	for i, element := range list {
		elements[strconv.Itoa(i)] = element
	}
	return elements
}

func asObject(node any) map[string]any {
	object, _ := node.(map[string]any)
	return object
}

// encode takes only what was decoded from JSON, and so cannot fail.
func encode(document any) []byte {
	text, _ := json.Marshal(document)
	return text
}
