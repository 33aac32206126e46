package store

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestIndexOfACopyIsItsOwn(t *testing.T) {
	ready := func(index uint64) swarm.ConfigSpec {
		labels := Revision{Index: index}.Labels("shop", v1alpha1.RevisionStatus{Number: 1, Phase: v1alpha1.PhaseReady})
		return Labelled("v1", labels)
	}
	const version = 50
	for name, c := range map[string]struct {
		spec            swarm.ConfigSpec
		updated, copied bool
		index           uint64
	}{
		"a new manifest":                {spec: Labelled("v1", nil), index: version},
		"one that we labelled":          {spec: ready(7), updated: true, index: 7},
		"a copy with a low index":       {spec: ready(7), copied: true, index: version},
		"a copy with a high index":      {spec: ready(900000), copied: true, index: version},
		"one that the release believed": {spec: ready(900000), updated: true, index: version},
		"a new rollback":                {spec: rollbackAt(t, 40), index: 40},
		"a copy of a new rollback":      {spec: rollbackAt(t, 900000), copied: true, index: version},
	} {
		created := time.Unix(1e9, 0)
		config := swarm.Config{Spec: c.spec, Meta: swarm.Meta{Version: swarm.Version{Index: version}, CreatedAt: created, UpdatedAt: created}}
		if c.updated {
			config.UpdatedAt = created.Add(-time.Hour) // A new leader's clock may be behind.
		}
		if IsCopy(config) != c.copied || Index(config) != c.index {
			t.Errorf("%s: copy is %t, and the index %d", name, IsCopy(config), Index(config))
		}
	}
}

func rollbackAt(t *testing.T, index uint64) swarm.ConfigSpec {
	t.Helper()
	config, err := Rollback{Stack: "shop", Index: index, Restores: Record{Key: "7"}}.Config()
	if err != nil {
		t.Fatal(err)
	}
	return config
}
