package client

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// byHand stores a manifest as `docker config create` does, with no label.
func (s *scriptedSwarm) byHand() v1alpha1.RevisionStatus {
	s.t.Helper()
	id, err := s.CreateConfig(s.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: "by-hand"},
		Data:        []byte("apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata: {name: shop}\nspec: {compose: {}}\n"),
	})
	if err != nil {
		s.t.Fatal(err)
	}
	config, _ := s.Config(s.t.Context(), id)
	return v1alpha1.RevisionStatus{ID: id, Index: config.Version.Index, Phase: v1alpha1.PhaseProgressing}
}

// The controllers store the Status first, and label the manifest after it.
func TestTheNewestRevisionMayHaveNoLabelYet(t *testing.T) {
	for name, numbered := range map[string]bool{"unseen": false, "in the status": true} {
		t.Run(name, func(t *testing.T) {
			s := newScriptedSwarm(t)
			first := s.put("first", store.Stamp(map[string]string{v1alpha1.LabelIndex: "1"}, v1alpha1.KindStack, "shop"))
			status := &v1alpha1.StackStatus{Revisions: []v1alpha1.RevisionStatus{{Number: 1, ID: first}}}
			second := s.byHand()
			if numbered {
				status.Revisions, status.Marks.TargetIndex = append(status.Revisions, second), second.Index
			}
			labels, _ := store.StatusLabels("shop", status)
			s.put(store.StatusName("shop"), labels)

			if id, err := New(s).NewestRevision(t.Context(), "shop"); err != nil || id != second.ID {
				t.Errorf("got %q, %v; want %q", id, err, second.ID)
			}
		})
	}
}

func TestAFirstManifestWithNoLabelIsWaitedFor(t *testing.T) {
	s := newScriptedSwarm(t)
	first := s.byHand()
	s.beat()
	s.clock.woke = func(time.Duration) { s.setStatus(first) }
	if status, err := (Client{Engine: s, Clock: s.clock}).AwaitStatus(t.Context(), "shop"); err != nil || status == nil {
		t.Errorf("got %v, %v; want the stack's first status", status, err)
	}
}
