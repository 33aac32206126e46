package image

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/image/plan"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// lookupTimeout outlasts the engine's own limits, whose errors say more.
	lookupTimeout = 90 * time.Second
	// grace is how long past its interval an answer is used while the next is on its way. Otherwise
	// the tags, digest and platforms of a slow registry might never all be known at once.
	grace = 2 * lookupTimeout
	// perRegistry is the most questions that are put to one registry at once.
	perRegistry = 8
)

// lookups has the registries' answers, which all of a replica's stacks share.
type lookups struct {
	registries registries
	clock      clock.PassiveClock

	mu      sync.Mutex
	entries map[lookupKey]*lookup
	// running has the jobs of each registry that may not have ended.
	running map[string][]*manager.Job[reply]
	swept   time.Time
}

// lookupKey has the login, so that no stack is told what only another's login could find out.
type lookupKey struct {
	plan.Question
	auth string
}

// lookup is the last reply to a question, and the job that is getting the next.
type lookup struct {
	last *reply
	job  *manager.Job[reply]
	// needed is the time until which some stack is expected to come back for it.
	needed time.Time
}

func newLookups(e engine.Engine, c clock.PassiveClock, m *metrics) *lookups {
	return &lookups{
		registries: registries{engine: e, clock: c, metrics: m}, clock: c,
		entries: map[lookupKey]*lookup{}, running: map[string][]*manager.Job[reply]{},
	}
}

// asker is the lookups as one pass uses them.
type asker struct {
	*lookups
	request     manager.Request
	credentials []swarm.Config
	logins      secrets.Logins
	// seen has the reply that the plan was made from, or nil, for each of its questions.
	seen map[plan.Question]*reply
}

func (l *lookups) asker(request manager.Request, credentials []swarm.Config, logins secrets.Logins) *asker {
	return &asker{l, request, credentials, logins, map[plan.Question]*reply{}}
}

// entry takes in the result of a job that has ended. If one has not, the stack gets a pass when it does.
func (a *asker) entry(q plan.Question) (lookupKey, *lookup) {
	auth, _ := a.logins.For(q.Image)
	key := lookupKey{q, auth}
	if a.entries[key] == nil {
		a.entries[key] = &lookup{}
	}
	entry := a.entries[key]
	if entry.job != nil && entry.job.Done(a.request) {
		result, crash := entry.job.Result()
		if crash != nil {
			const failure = "the lookup crashed; see `docker service logs " + v1alpha1.ControllerService + "`"
			result = reply{asked: a.clock.Now(), Answer: plan.Answer{Failure: failure}}
		}
		entry.last, entry.job = &result, nil
	}
	return key, entry
}

// known is plan.Input.Known. One plan gets the same reply each time that it asks.
func (a *asker) known(ask plan.Ask) (plan.Answer, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last, read := a.seen[ask.Question]
	if !read {
		_, entry := a.entry(ask.Question)
		last, a.seen[ask.Question] = entry.last, entry.last
	}
	if last.freshFor(ask, a.clock.Now(), grace) <= 0 {
		return plan.Answer{}, false
	}
	answer := last.Answer
	if advice := secrets.ExpiryAdvice(a.request.Key, a.credentials, ask.Image); last.denied && advice != "" {
		answer.Failure += "; " + advice
	}
	return answer, true
}

// refresh puts the questions whose answers are missing or due, and returns the time until the stack's next pass.
func (a *asker) refresh(asks []plan.Ask) (next time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.clock.Now()
	for _, ask := range asks {
		key, entry := a.entry(ask.Question)
		if needed := now.Add(ask.Interval + grace); needed.After(entry.needed) {
			entry.needed = needed
		}
		switch left := entry.last.freshFor(ask, now, 0); {
		case entry.last != a.seen[ask.Question]:
			next = time.Millisecond // It came while the plan was being made.
		case left > 0:
			next = assess.Sooner(next, left)
		case entry.job == nil:
			entry.job = a.start(key)
		}
	}
	if now.Sub(a.swept) > grace {
		a.swept = now
		maps.DeleteFunc(a.entries, func(_ lookupKey, entry *lookup) bool { return now.After(entry.needed) })
	}
	return next
}

// start returns nil if the registry has enough questions already. The stack then gets a pass when one is answered.
func (a *asker) start(key lookupKey) *manager.Job[reply] {
	host := secrets.RegistryOf(key.Image)
	if len(a.running[host]) >= perRegistry {
		a.running[host] = slices.DeleteFunc(a.running[host], func(job *manager.Job[reply]) bool {
			return job.Done(a.request)
		})
	}
	if len(a.running[host]) >= perRegistry {
		return nil
	}
	job := manager.Start(a.request, lookupTimeout, a.registries.asking(key))
	a.running[host] = append(a.running[host], job)
	return job
}
