package source

import (
	"slices"
	"time"

	"github.com/stackop/stackop/controllers/source/plan"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

const (
	// pollTimeout is for all of a poll. Package git gives up on a server that stalls much sooner.
	pollTimeout = 3 * time.Minute
	// After a failure the next poll comes this soon, and then twice as late each time, up to the interval.
	firstRetry = 5 * time.Second
	// slowestRefetch is for a commit that could not be read. Each try may download a great deal.
	slowestRefetch = 5 * time.Minute
)

// poller times one Source's polls, and keeps what they found.
type poller struct {
	job *manager.Job[reading]
	// began is when the job was started, and start is what was known then.
	began time.Time
	start start

	// last is nil until a poll has ended. commit is the last that was read, and may be nil.
	last   *plan.Poll
	commit *commit
	// unread is a commit whose fetch failed, and why. It is not fetched again before retryAt, unless a Sync asks.
	unread  unread
	retryAt time.Time
	// failedFetches counts those of that commit. Polls that fail sooner cost little, and do not lengthen the wait.
	failedFetches int
}

type start struct {
	syncs  []string
	after  uint64
	before string
}

// collect takes in the result of a poll that has ended, and returns a word for it.
func (p *poller) collect(request manager.Request, now time.Time) (result string) {
	if p.job == nil || !p.job.Done(request) {
		return ""
	}
	read, err := p.job.Result()
	poll := plan.Poll{Serves: p.start.syncs}
	if p.last != nil {
		poll.Failures, poll.Fetched = p.last.Failures, p.last.Fetched
	}
	p.job, p.last = nil, &poll
	if err != nil {
		poll.Failure = text.FirstLine(err.Error())
		poll.Failures++
		if read.unread != "" {
			if read.unread != p.unread.hash {
				p.failedFetches = 0
			}
			p.failedFetches++
			p.unread = unread{read.unread, err}
			p.retryAt = now.Add(manager.BackOff(firstRetry, p.failedFetches, slowestRefetch))
		}
		return "error"
	}
	result = "unchanged"
	if p.commit == nil || p.commit.Hash != read.commit.Hash {
		result = "fetched"
	}
	p.commit, p.unread = read.commit, unread{}
	poll.Failures, poll.Fetched = 0, read.commit.fetched(p.start)
	return result
}

// discard drops a commit that may be older than what another replica has seen. Its files can still be used again.
func (p *poller) discard() {
	if p.last != nil && p.last.Failure != "" {
		p.last = &plan.Poll{Failure: p.last.Failure, Failures: p.last.Failures, Serves: p.last.Serves}
	} else {
		p.last = nil
	}
}

// due returns how long it is until the next poll: 0 or less for now.
func (p *poller) due(interval time.Duration, syncs []store.Sync, now time.Time) time.Duration {
	if p.last == nil || p.isAsked(syncs) {
		return 0
	}
	if p.last.Failures > 0 {
		interval = manager.BackOff(firstRetry, p.last.Failures, interval)
	}
	return interval - now.Sub(p.began)
}

// isAsked reports whether a Sync has come since the last poll began.
func (p *poller) isAsked(syncs []store.Sync) bool {
	return slices.ContainsFunc(syncs, func(sync store.Sync) bool {
		return sync.Invalid == "" && !slices.Contains(p.start.syncs, sync.ID)
	})
}

// poll starts a poll if one is due, and otherwise returns when to come back. A job brings its own pass.
func (c *Controller) poll(request manager.Request, m *memory, in plan.Input) time.Duration {
	p, now := &m.poller, c.clock.Now()
	if !m.active() || p.job != nil {
		return 0
	}
	if wait := p.due(m.spec.Git.Every(), in.Syncs, now); wait > 0 {
		return wait
	}
	f := c.newFetch(m, p.commit)
	if now.Before(p.retryAt) && !p.isAsked(in.Syncs) {
		f.unread = p.unread
	}
	p.began, p.start = now, start{after: in.HighestIndex()}
	if in.Stored != nil {
		p.start.before = in.Stored.Commit.Hash
	}
	for _, sync := range in.Syncs {
		p.start.syncs = append(p.start.syncs, sync.ID)
	}
	p.job = manager.Start(request, pollTimeout, f.run)
	return 0
}
