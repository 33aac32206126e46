package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/compose/syntax"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// decode fills one of the API's types from n. The decoder knows no lines, so
// n is first checked against the type, where a fault can still be pointed at.
func decode[T any](n *tree.Node, target *T) error {
	if n == nil {
		return nil
	}
	if err := conform(n, reflect.TypeFor[T]()); err != nil {
		return err
	}
	text, err := json.Marshal(n.Value())
	if err == nil {
		err = yaml.UnmarshalStrict(text, target)
	}
	if err != nil {
		return n.Errorf("cannot be read: %v; remove any control characters", err)
	}
	return nil
}

// metadata is the part of ObjectMeta that a user may write.
type metadata struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// conform checks n against t, and gives each scalar the kind that t wants.
func conform(n *tree.Node, t reflect.Type) error {
	switch {
	case n.Kind == tree.Null:
		return nil
	case t == reflect.TypeFor[metav1.ObjectMeta]():
		return conform(n, reflect.TypeFor[metadata]())
	case t == reflect.TypeFor[metav1.Duration]():
		if _, err := time.ParseDuration(n.String()); err != nil {
			return n.Errorf("is not a duration; write it with a unit, like 30s, 5m or 2h")
		}
		n.SetText(n.Text)
		return nil
	case t == reflect.TypeFor[[]v1alpha1.Port]():
		if err := syntax.PreviewPorts(n); err != nil {
			return err
		}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return conform(n, t.Elem())
	case reflect.Struct:
		return conformFields(n, t)
	case reflect.Map:
		return conformEach(n, tree.Mapping, t.Elem())
	case reflect.Slice:
		return conformEach(n, tree.List, t.Elem())
	}
	return conformScalar(n, t.Kind())
}

func conformScalar(n *tree.Node, kind reflect.Kind) error {
	switch kind {
	case reflect.Bool:
		value, ok := n.AsBool()
		if !ok {
			return n.Mismatch("true or false")
		}
		n.SetBool(value)
	case reflect.Int:
		value, ok := n.AsInt()
		if !ok {
			return n.Mismatch("a whole number")
		}
		n.SetInt(value)
	case reflect.Float64:
		value, ok := n.AsFloat()
		if !ok {
			return n.Mismatch("a finite number")
		}
		n.SetFloat(value)
	default:
		if !n.IsScalar() {
			return n.Mismatch("text")
		}
		n.SetText(n.Text) // as written, so that a tag of 1.10 is not 1.1
	}
	return nil
}

func conformEach(n *tree.Node, kind tree.Kind, element reflect.Type) error {
	if n.Kind != kind {
		return n.Mismatch(kind.String())
	}
	for _, child := range n.Children() {
		if err := conform(child, element); err != nil {
			return err
		}
	}
	return nil
}

func conformFields(n *tree.Node, t reflect.Type) error {
	if n.Kind != tree.Mapping {
		return n.Mismatch("a mapping")
	}
	// As in a Compose file, an x- key is a place to keep anchors.
	n.Remove(func(entry *tree.Node) bool { return strings.HasPrefix(entry.Key, "x-") && entry.Key != Extension })
	known := fieldsOf(t)
	for _, entry := range n.Children() {
		fieldType, ok := known[entry.Key]
		if !ok {
			return entry.Unknown(slices.Sorted(maps.Keys(known)))
		}
		if err := conform(entry, fieldType); err != nil {
			return err
		}
	}
	return nil
}

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	known := map[string]reflect.Type{}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			known[name] = f.Type
		} else {
			maps.Copy(known, fieldsOf(f.Type))
		}
	}
	return known
}

// locate gives the first of errs its line. Their paths start from root.
func locate(root *tree.Node, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	path := errs[0].Field
	keys := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	if prefix := root.Path(); prefix != "" {
		path = prefix + "." + path
	}
	return &Error{Position: root.Nearest(keys...).Position, Field: path, Cause: describe(errs[0])}
}

func describe(err *field.Error) string {
	switch err.Type {
	case field.ErrorTypeRequired:
		return "is missing; " + err.Detail
	case field.ErrorTypeInvalid:
		return fmt.Sprintf("%#v %s", err.BadValue, err.Detail)
	}
	return err.Detail
}
