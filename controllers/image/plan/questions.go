package plan

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/docker/docker/api/types/swarm"
)

// Topic is what a registry is asked for.
type Topic int

// The topics.
const (
	Tags      Topic = iota // of a repository
	Digest                 // of a repository and a tag
	Platforms              // of a digest, which never change
)

// Question is about one repository, tag or digest.
type Question struct {
	Topic Topic
	Image string
}

// Ask is a question, and how recent its answer must be.
type Ask struct {
	Question
	// Interval is how often it is put again.
	Interval time.Duration
	// NotBefore, if set, rules out the answer to a question that was put earlier.
	NotBefore time.Time
}

// Answer has the field of its question's topic, or a Failure.
type Answer struct {
	Tags      []string
	Digest    string
	Platforms []swarm.Platform

	Failure string
	// Missing is set with a Failure if the registry said that it has no such thing.
	Missing bool
}

// ask returns false while there is no answer.
func (p *planner) ask(a Ask) (Answer, bool) {
	if !slices.Contains(p.plan.Asks, a) {
		p.plan.Asks = append(p.plan.Asks, a)
	}
	return p.Known(a)
}

// lastPinned is when this replica first saw the stack's newest Record. A tag's digest from
// before then may be older than the one in that Record.
func (p *planner) lastPinned() (last time.Time) {
	for _, record := range p.Snapshot.Records {
		if seen := p.Snapshot.FirstSeen[record.ID]; seen.After(last) {
			last = seen
		}
	}
	return last
}

// steady returns the stored message in place of one whose cause differs only in a port, a time or a request's ID.
func steady(stored, now string) string {
	words := func(message string) []string {
		ours, cause, _ := strings.Cut(message, ": ")
		return append(slices.DeleteFunc(strings.Fields(cause), func(word string) bool {
			return strings.ContainsFunc(word, unicode.IsDigit)
		}), ours)
	}
	if slices.Equal(words(stored), words(now)) {
		return stored
	}
	return now
}
