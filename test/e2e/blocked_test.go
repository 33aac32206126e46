package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/lab"
)

var large = flag.Bool("large", false, "also deploy a stack of 4,500 services")

const noTasksStack = `services: {web: {image: "${PROBE}:1", deploy: {replicas: 0}}}`

func TestNameOfOursThatIsTakenIsNoSilentHang(t *testing.T) {
	for name, prefix := range map[string]string{"status": v1alpha1.StatusNamePrefix, "case": "Stackop.Leases."} {
		t.Run(name, func(t *testing.T) {
			s := sideBySide(t)
			theirs := prefix + s.Name
			s.WithStdin("theirs").Docker("config", "create", theirs, "-").OK(t)
			fix := "docker config rm " + theirs

			apply := s.Background(t, s.Lab.Binary(t), s.ApplyArgs(noTasksStack)...)
			lab.Eventually(t, "apply says why it waits", func() error {
				if output := apply.Output(); !strings.Contains(output, fix) {
					return fmt.Errorf("it says %q", output)
				}
				return nil
			})
			s.Object(s.Configs(v1alpha1.KindStack)[0].Spec.Name).Await(v1alpha1.PhaseProgressing, "blocked", fix)
			s.Stackop("status", s.Name).Exits(t, 1, fix)
			s.Stackop("doctor").Exits(t, 1, "cannot go on with "+s.Name, fix)

			s.Docker("config", "rm", theirs).OK(t)
			apply.Wait().Exits(t, 0, "Ready")
			lab.Eventually(t, "the manifest is no longer blocked", func() error {
				if reason := s.Configs(v1alpha1.KindStack)[0].Spec.Labels[v1alpha1.LabelBlocked]; reason != "" {
					return fmt.Errorf("it says %q", reason)
				}
				return nil
			})
		})
	}
}

// Each form of a Status is used up to the size at which the next takes over, and Swarm must take that size.
func TestSwarmTakesTheLargestStatusOfEachForm(t *testing.T) {
	s := sideBySide(t)
	noise := rand.NewChaCha8([32]byte{})
	status := &v1alpha1.StackStatus{Services: map[string]*v1alpha1.ServiceStatus{}}
	for i := range 4500 {
		status.Services[fmt.Sprintf("s%049d", i)] = &v1alpha1.ServiceStatus{Summary: "Ready 0/0"}
	}
	filler := make([]byte, store.MaxLabelBytes)
	_, _ = noise.Read(filler)
	text := fmt.Sprintf("%x", filler)
	labelsWith := func(n int) map[string]string {
		status.Stable = v1alpha1.RecordKey(text[:n])
		labels, _ := store.StatusLabels(s.Name, status)
		// With no kind, the controllers leave it alone.
		delete(labels, v1alpha1.LabelKind)
		delete(labels, v1alpha1.LabelStack)
		return labels
	}
	for form, isOver := range map[string]func(labels map[string]string) bool{
		"whole":      func(labels map[string]string) bool { return len(labels) < len(status.Services) },
		"state-only": func(labels map[string]string) bool { return !strings.HasPrefix(labels[v1alpha1.LabelState], "{") },
	} {
		most := sort.Search(store.MaxLabelBytes, func(n int) bool { return isOver(labelsWith(n)) }) - 1
		id, err := s.Lab.Engine(t).CreateConfig(t.Context(), store.Labelled(s.Full(form), labelsWith(most)))
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		s.Docker("config", "rm", id).OK(t)
	}
}

// It keeps a manager busy for minutes, so it has a swarm of its own, and CI leaves it out.
func TestThousandsOfServices(t *testing.T) {
	if !*large {
		t.Skip("needs -large")
	}
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1")
	l.Install(t, 1)
	s := l.NewStack(t)
	s.Name = "big" // A service's full name may have 63 characters.
	file := func(initial string, services int) string {
		var text strings.Builder
		text.WriteString("services:\n")
		for i := range services {
			fmt.Fprintf(&text, "  %s%049d: {image: '${PROBE}:1', deploy: {replicas: 0}}\n", initial, i)
		}
		return text.String()
	}
	run := func(code int, args []string, words ...string) {
		t.Helper()
		began := time.Now()
		s.Stackop(args...).Exits(t, code, words...)
		t.Logf("%s: %s", args[0], time.Since(began).Round(100*time.Millisecond))
	}

	run(0, append(s.ApplyArgs(file("a", 4500)), "--quiet"))
	run(0, []string{"ls"}, "Ready", "4500")
	run(0, []string{"status", s.Name}, "Ready")
	renamed := s.ApplyArgs(file("b", 4500))
	run(3, append([]string{"plan"}, renamed[1:]...), "its 4500 services", "1560000")
	run(3, append(renamed, "--quiet"), "its 4500 services", "1560000")
	run(0, []string{"delete", "--yes", "--quiet", "--timeout", lab.Patience.String(), s.Name})
}
