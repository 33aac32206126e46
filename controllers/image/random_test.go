package image_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/tags"
)

var stories = flag.Int("stories", 4, "how many random stories to run")

// story is a stack to which things happen in a random order. Nobody rolls it back or changes its image lines.
type story struct {
	*world
	random *rand.Rand
	patch  int
	bad    map[string]bool
	// proven has the version that each service was on when the stack was last Ready.
	proven map[string]string
	steps  []string
}

func (s *story) push(env ...string) (tag string) {
	s.patch++
	tag = fmt.Sprint("1.4.", s.patch)
	s.Push("app:"+tag, env...)
	return tag
}

func (s *story) step() {
	steps := []struct {
		name string
		do   func()
	}{
		{"release", func() { s.push() }},
		{"bad release", func() { s.bad[s.push(crash)] = true }},
		{"unchanged apply", func() { s.submit(web + worker) }},
		{"apply", func() { s.submit(web + edited(withEnvironment, "1", fmt.Sprint(len(s.steps))) + worker) }},
		{"abort", func() { s.shop.ask(v1alpha1.VerbAbort) }},
		{"restart", s.restart},
		{"lose the state", func() { s.removeAll(v1alpha1.KindFollow) }},
		{"lose the Status", func() { s.removeAll(v1alpha1.KindStatus) }},
		{"lose the Records", func() { s.removeAll(v1alpha1.KindRecord) }},
	}
	step, pause := steps[s.random.IntN(len(steps))], time.Duration(s.random.IntN(40_000))*time.Millisecond
	s.steps = append(s.steps, fmt.Sprint(step.name, " ", pause))
	step.do()
	for end := s.Now().Add(pause); s.Now().Before(end); s.pass(500 * time.Millisecond) {
		s.check()
	}
}

// submit does not wait for a retry's verdict, which may be a rejection.
func (s *story) submit(file string) {
	submission, err := s.client().Submit(s.t.Context(), s.shop.input(edited(file, "1m", "5s")))
	if s.must(err); submission.Retry != nil {
		s.shop.ask(v1alpha1.VerbRetry)
	}
}

func (s *story) check() {
	isReady := s.shop.status().Phase == ready
	for _, service := range []string{"web", "worker"} {
		tag := tags.Split(s.shop.imageOf(service)).Tag
		if s.bad[tag] || tags.Above(s.proven[service], tag) {
			s.t.Fatalf("%s went from %s to %s, after: %s", service, s.proven[service], tag, strings.Join(s.steps, ", "))
		}
		if isReady {
			s.proven[service] = tag
		}
	}
}

func TestNoOrderOfEventsMovesAServiceDownOrOntoABadImage(t *testing.T) {
	for seed := range uint64(*stories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := story{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 1)), bad: map[string]bool{}, proven: map[string]string{}}
			s.shop.deploy(edited(web+worker, "1m", "5s"))
			for range 30 {
				s.step()
			}
			s.pass(5 * time.Minute)
			s.shop.apply(web + worker)
			last := s.push()
			s.until("the last release in force", func() bool {
				return s.shop.status().Phase == ready && tags.Split(s.shop.imageOf("worker")).Tag == last
			})
			s.staysQuiet()
			s.shop.runs("web", last)
		})
	}
}
