package apicompat

import (
	"fmt"
	"go/types"
	"reflect"
)

// jsonBreaks covers the JSON tags, which apidiff ignores. A change to a tag's options counts too: a new
// omitempty takes a key out of documents, and a dropped one makes the key required in the schema.
func jsonBreaks(before, after *types.Package) []string {
	c := tagComparison{pkg: before, seen: map[*types.Named]bool{}}
	for _, name := range before.Scope().Names() {
		old, isType := before.Scope().Lookup(name).(*types.TypeName)
		now := after.Scope().Lookup(name)
		if isType && old.Exported() && now != nil {
			c.compare(name, old.Type(), now.Type())
		}
	}
	return c.breaks
}

// tagComparison walks two versions of a package's types side by side. Where their shapes
// differ it stops, because apidiff reports that.
type tagComparison struct {
	pkg    *types.Package
	seen   map[*types.Named]bool
	breaks []string
}

// container is a pointer, a slice, an array or a map.
type container interface{ Elem() types.Type }

func (c *tagComparison) compare(path string, before, after types.Type) {
	if named, isNamed := types.Unalias(before).(*types.Named); isNamed {
		if named.Obj().Pkg() != c.pkg || c.seen[named] {
			return
		}
		c.seen[named] = true
		path = named.Obj().Name()
	}
	switch old := before.Underlying().(type) {
	case *types.Struct:
		if now, isStruct := after.Underlying().(*types.Struct); isStruct {
			c.compareFields(path, old, now)
		}
	case container:
		if now, isContainer := after.Underlying().(container); isContainer {
			c.compare(path, old.Elem(), now.Elem())
		}
	}
}

func (c *tagComparison) compareFields(path string, before, after *types.Struct) {
	for i := range before.NumFields() {
		field := before.Field(i)
		j := fieldIndex(after, field.Name())
		if j < 0 || (!field.Exported() && !field.Embedded()) {
			continue
		}
		fieldPath := path + "." + field.Name()
		if old, now := jsonTag(before, i), jsonTag(after, j); old != now {
			c.breaks = append(c.breaks, fmt.Sprintf("%s: JSON tag changed from %q to %q", fieldPath, old, now))
		}
		c.compare(fieldPath, field.Type(), after.Field(j).Type())
	}
}

func fieldIndex(s *types.Struct, name string) int {
	for i := range s.NumFields() {
		if s.Field(i).Name() == name {
			return i
		}
	}
	return -1
}

func jsonTag(s *types.Struct, field int) string {
	return reflect.StructTag(s.Tag(field)).Get("json")
}
