package report_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/doctor"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

func TestStatusAndDoctorSayHowAStackStandsTowardsItsSource(t *testing.T) {
	for state, want := range map[sourceapi.StackState][2]string{
		sourceapi.StackReady:     {`"source":"infra","commit":"a1b2","author":"ops","note":"Fix it","sourceState":"Ready"}`, "1 Source, and none"},
		sourceapi.StackOutOfStep: {"out of step with the Source infra: why", "1 Source"},
		sourceapi.StackLeft:      {"in the Source infra it is Left: why", "shop has left the repository"},
		"":                       {"the Source infra, which has been removed", "the Source infra, which has been removed"},
	} {
		s := model.New(model.Options{})
		c, ctx := client.New(s), t.Context()
		from := store.Provenance{Source: "infra", Commit: "a1b2", Author: "ops", Note: "Fix it"}
		id, err := s.CreateConfig(ctx, client.SourceRevision(client.Input{Bundle: &bundle.Bundle{Name: "shop"}, By: from}, "", []byte("x")))
		if err == nil && state != "" {
			err = storeSource(t, s, sourceapi.StackStatus{Name: "shop", State: state, Message: "why"})
		}
		if err != nil {
			t.Fatal(err)
		}

		status := report.Status{Stack: "shop"}
		status.AddOrigin(ctx, c, &v1alpha1.StackStatus{Revision: 1, Revisions: []v1alpha1.RevisionStatus{{Number: 1, ID: id}}})
		if document, _ := json.Marshal(status); !strings.Contains(string(document), want[0]) {
			t.Errorf("%s: the status is %s, want %s", state, document, want[0])
		}
		facts, err := doctor.Gather(ctx, s, c.Clock, "v1")
		if findings := fmt.Sprint(doctor.Diagnose(facts)); err != nil || !strings.Contains(findings, want[1]) {
			t.Errorf("%s: doctor finds %s, %v; want %s", state, findings, err, want[1])
		}
	}
}

func storeSource(t *testing.T, s *model.Swarm, stack sourceapi.StackStatus) error {
	id, err := s.CreateConfig(t.Context(), swarm.ConfigSpec{Annotations: swarm.Annotations{Name: "infra"}, Data: []byte("x")})
	if err != nil {
		return err
	}
	s.Advance(time.Second)
	config, _ := s.Config(t.Context(), id)
	labels, err := store.SourceOf(config).Labels("infra", &sourceapi.SourceStatus{Phase: v1alpha1.PhaseReady, Stacks: []sourceapi.StackStatus{stack}})
	if err != nil {
		return err
	}
	return s.LabelConfig(t.Context(), config, labels)
}
