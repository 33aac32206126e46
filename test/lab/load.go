package lab

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Load is a steady stream of requests, one at a time, so that its answers are in order.
type Load struct {
	t  testing.TB
	mu sync.Mutex
	// answers are each the version that served a request, or what went wrong.
	answers []string
}

// StartLoad asks for url at an interval, until the test ends.
func StartLoad(t testing.TB, client *http.Client, url string, interval time.Duration) *Load {
	l := &Load{t: t}
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(interval); t.Context().Err() == nil; <-tick {
			answer := Fetch(client, url)
			l.mu.Lock()
			l.answers = append(l.answers, answer)
			l.mu.Unlock()
		}
	})
	t.Cleanup(running.Wait)
	return l
}

// All returns the answers so far.
func (l *Load) All() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.answers)
}

// Next waits for n more answers, and returns them.
func (l *Load) Next(n int) []string {
	l.t.Helper()
	from := len(l.All())
	Eventually(l.t, "the requests are answered", func() error {
		if got := len(l.All()) - from; got < n {
			return fmt.Errorf("%d of %d are", got, n)
		}
		return nil
	})
	return l.All()[from : from+n]
}

// AwaitServing waits until one version gives the answers.
func (l *Load) AwaitServing(version string) {
	l.t.Helper()
	const inARow = 10
	Eventually(l.t, "version "+version+" serves", func() error {
		if counts := Tally(l.Next(inARow)); counts[version] != inARow {
			return fmt.Errorf("the answers are %v", counts)
		}
		return nil
	})
}

// Tally counts each answer.
func Tally(answers []string) map[string]int {
	counts := map[string]int{}
	for _, answer := range answers {
		counts[answer]++
	}
	return counts
}

// Fetch is Answer for a plain GET.
func Fetch(client *http.Client, url string) string {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err.Error()
	}
	return Answer(client, request)
}

// Answer returns the body of the answer to a request, or what went wrong.
func Answer(client *http.Client, request *http.Request) string {
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(body))
}
