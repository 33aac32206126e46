package store

import (
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestRevisionLookups(t *testing.T) {
	status := &v1alpha1.StackStatus{Revision: 2, Revisions: []v1alpha1.RevisionStatus{
		{Number: 1, ID: "a", Index: 10}, {Number: 2, ID: "b", Index: 20}, {Number: 3, ID: "invalid", Index: 30},
	}}
	for name, c := range map[string]struct{ got, want *v1alpha1.RevisionStatus }{
		"by number":           {RevisionByNumber(status, 1), &status.Revisions[0]},
		"by ID":               {RevisionByID(status, "invalid"), &status.Revisions[2]},
		"by index":            {RevisionByIndex(status, 20), &status.Revisions[1]},
		"the target":          {Target(status), &status.Revisions[1]},
		"an unknown number":   {RevisionByNumber(status, 4), nil},
		"the target of none":  {Target(nil), nil},
		"with nothing stored": {RevisionByID(nil, "a"), nil},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}
