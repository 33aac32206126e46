package store

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func recordWith(stack string, warnings ...string) Record {
	return Record{Key: RetryKey(1<<32, 1<<33), Stack: &spec.Stack{Name: stack, Warnings: warnings}}
}

func TestRecordRoundTrip(t *testing.T) {
	for name, record := range map[string]Record{
		"small":                recordWith("shop"),
		"larger than a config": recordWith("shop", strings.Repeat("a", 2*manifest.MaxConfigBytes)),
		"the longest name":     recordWith(strings.Repeat("s", v1alpha1.MaxStackName)),
	} {
		config, err := record.Config()
		if err != nil || len(config.Data) > manifest.MaxConfigBytes || len(config.Name) > 64 {
			t.Fatalf("%s: %d bytes called %s: %v", name, len(config.Data), config.Name, err)
		}
		if got, err := RecordOf(swarm.Config{Spec: config}); err != nil || !cmp.Equal(got, record) {
			t.Errorf("%s: read back differently: %v", name, err)
		}
		if stack, told := StackOfRecord(config.Name); told && stack != record.Stack.Name {
			t.Errorf("%s: its name says %s", name, stack)
		}
	}
}

func TestRecordTooLargeGivesTheNumbers(t *testing.T) {
	var noise []string
	for range manifest.MaxConfigBytes / 10 {
		noise = append(noise, rand.Text())
	}
	if _, err := recordWith("shop", noise...).Config(); err == nil || !strings.Contains(err.Error(), "1023999") {
		t.Errorf("got %v", err)
	}
}

func TestClassify(t *testing.T) {
	const manifest = "apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata: {name: shop}\n"
	ours := Class{v1alpha1.KindStack, "shop"}
	for name, c := range map[string]struct {
		data   string
		labels map[string]string
		want   Class
	}{
		"a manifest":              {manifest, nil, ours},
		"one that does not parse": {manifest + "spec: [", nil, ours},
		"a labelled Compose file": {"services: {}", map[string]string{v1alpha1.LabelStack: "shop"}, ours},
		"someone else's":          {"services: {}", nil, Class{}},
		"one that a stack owns":   {manifest, map[string]string{v1alpha1.LabelNamespace: "other"}, Class{}},
		"content that looks like one": {
			manifest, map[string]string{v1alpha1.LabelKind: "Content", v1alpha1.LabelStack: "other"}, Class{v1alpha1.KindContent, "other"},
		},
	} {
		config := swarm.Config{Spec: swarm.ConfigSpec{Annotations: swarm.Annotations{Labels: c.labels}, Data: []byte(c.data)}}
		if got := Classify(config); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestLabellingKeepsARevisionsPlaceAndTheUsersLabels(t *testing.T) {
	config := swarm.Config{Meta: swarm.Meta{Version: swarm.Version{Index: 7}}}
	config.Spec.Labels = map[string]string{"team": "shop"}
	status := v1alpha1.RevisionStatus{Number: 2, Index: 7, Phase: v1alpha1.PhaseFailed, Message: "m", Cause: "c", WasReady: true, Record: "7"}

	config.Spec.Labels, config.Version.Index = RevisionOf(config).Labels("shop", status), 99

	if got := RevisionOf(config).Status(); got != status || config.Spec.Labels["team"] != "shop" {
		t.Errorf("got %+v with labels %v", got, config.Spec.Labels)
	}
}
