package load

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/store"
)

// A registry that is busy or down is asked again after firstPause, and then after twice as long each time.
// The stack stands still meanwhile, so after registryPatience its revision goes ahead by tag.
const (
	firstPause       = time.Second
	registryPatience = 30 * time.Second
)

// Postponed ends a pass that has written nothing, and that should be made again after a time.
type Postponed struct {
	After             time.Duration
	Reference, Reason string
}

func (p *Postponed) Error() string { return "waiting for a digest of " + p.Reference + ": " + p.Reason }

type waitKey struct {
	revision string
	record   v1alpha1.RecordKey
}

// wait is what the passes over one stack have learnt for a record so far. Losing it starts the wait again.
type wait struct {
	since, next time.Time
	round       int
	answers     map[string]record.Answer
}

// answers asks the registries a record's questions.
func (l *Loader) answers(
	ctx context.Context, in *plan.Input, request record.Request, questions record.Questions, auth func(string) string,
) (map[string]record.Answer, error) {
	snap := in.Snapshot
	// An answer that a registry gave before the manifest came may be about an older push.
	notBefore, stored := snap.FirstSeen[request.Revision.ID]
	if _, isNew := in.Drafts[request.Revision.ID]; !isNew {
		notBefore = l.clock.Now()
	}
	key := waitKey{request.Revision.ID, request.Key}
	w, err := l.images.advance(ctx, key, questions, auth, notBefore)
	if err != nil {
		return nil, err
	}
	// Nothing comes back for `stackop plan`, and a rebuilt record may be holding up a committed write.
	if stored && !request.Rebuild && !slices.ContainsFunc(snap.Actions, isUrgent) {
		if postponed := w.postponement(questions, l.clock.Now()); postponed != nil {
			l.images.keep(key, w)
			return nil, postponed
		}
	}
	answers := maps.Clone(w.answers)
	for reference, answer := range answers {
		if !answer.Denied || !stored {
			continue
		}
		if advice := secrets.ExpiryAdvice(snap.Name, snap.Credentials, reference); advice != "" {
			answer.Failure += "; " + advice
			answers[reference] = answer
		}
	}
	return answers, nil
}

// isUrgent reports whether a person waits for an action that no registry may delay, such as an abort.
func isUrgent(action store.Action) bool {
	return !action.Finished() && action.Request.Verb != v1alpha1.VerbRetry
}

// postponement is nil if there is nothing to wait for, or no time left.
func (w *wait) postponement(questions record.Questions, now time.Time) *Postponed {
	open := w.unanswered(questions)
	if len(open) == 0 || w.next.IsZero() {
		return nil
	}
	return &Postponed{
		After: max(w.next.Sub(now), time.Millisecond), Reference: open[0], Reason: w.answers[open[0]].Failure,
	}
}

// unanswered lists the references that are worth asking about again.
func (w *wait) unanswered(questions record.Questions) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(questions)), func(reference string) bool {
		return !questions[reference] || !w.answers[reference].Transient
	})
}

func (x *images) keep(key waitKey, w *wait) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.waits[key] = w
}

// advance asks what has not been asked yet and, if that is due, what has had no answer.
func (x *images) advance(
	ctx context.Context, key waitKey, questions record.Questions, auth func(string) string, notBefore time.Time,
) (*wait, error) {
	x.mu.Lock()
	w, waiting := x.waits[key]
	x.mu.Unlock()
	if !waiting {
		w = &wait{since: x.clock.Now(), answers: map[string]record.Answer{}}
	}
	ask := func(references []string, notBefore time.Time) error {
		answers, err := x.resolve(ctx, references, auth, notBefore)
		if err == nil {
			maps.Copy(w.answers, answers)
		}
		return err
	}
	due := waiting && !w.next.IsZero() && !x.clock.Now().Before(w.next)
	if due {
		if err := w.askAgain(w.unanswered(questions), ask); err != nil {
			return nil, err
		}
	}
	unasked := slices.DeleteFunc(slices.Sorted(maps.Keys(questions)), func(reference string) bool {
		_, asked := w.answers[reference]
		return asked
	})
	if err := ask(unasked, notBefore); err != nil {
		return nil, err
	}
	if due || !waiting {
		w.schedule(x.clock.Now())
	}
	return w, nil
}

// askAgain puts one question to each registry, and the others only to a registry that has answered it.
// The questions take turns, so that one broken image does not speak for the rest.
func (w *wait) askAgain(references []string, ask func(references []string, notBefore time.Time) error) error {
	byRegistry := map[string][]string{}
	for _, reference := range references {
		host := secrets.RegistryOf(reference)
		byRegistry[host] = append(byRegistry[host], reference)
	}
	var first, rest []string
	for _, host := range slices.Sorted(maps.Keys(byRegistry)) {
		first = append(first, byRegistry[host][w.round%len(byRegistry[host])])
	}
	if err := ask(first, w.next); err != nil {
		return err
	}
	for _, asked := range first {
		if !w.answers[asked].Transient {
			others := byRegistry[secrets.RegistryOf(asked)]
			rest = append(rest, slices.DeleteFunc(others, func(other string) bool { return other == asked })...)
		}
	}
	return ask(rest, w.next)
}

// schedule sets the time of the next round, or the zero time if there is to be none.
func (w *wait) schedule(now time.Time) {
	w.next = time.Time{}
	if left := registryPatience - now.Sub(w.since); left > 0 {
		w.next = now.Add(min(firstPause<<w.round, left))
	}
	w.round++
}
