package model

import "reflect"

// copies gives each element a top-level copy. That is enough for a snapshot,
// because the model replaces what an object points to and never edits it.
func copies[T any](list []*T) []*T {
	copied := make([]*T, len(list))
	for i, item := range list {
		own := *item
		copied[i] = &own
	}
	return copied
}

// clone returns a copy that shares no exported memory, as if it had crossed the wire.
func clone[T any](value T) T {
	unshare(reflect.ValueOf(&value).Elem())
	return value
}

func unshare(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	case kind == reflect.Pointer && !v.IsNil():
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		unshare(own.Elem())
		v.Set(own)
	case kind == reflect.Slice && !v.IsNil():
		own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(own, v)
		for i := range own.Len() {
			unshare(own.Index(i))
		}
		v.Set(own)
	case kind == reflect.Map && !v.IsNil():
		// Every map in a swarm object is from string to string.
		labels := v.Addr().Interface().(*map[string]string)
		*labels = ownLabels(*labels)
	}
}
