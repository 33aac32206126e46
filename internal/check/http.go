package check

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stackop/stackop/internal/parallel"
)

// maxBody is how much of an answer is searched for the expected text.
const maxBody = 1 << 20

type httpCheck struct {
	urls                                []string
	headers                             *headers
	interval, timeout, patience, warmUp time.Duration

	// A good answer has status and body, and comes within maxLatency. Each is unset at its zero value.
	status     int
	body       string
	maxLatency time.Duration

	maxFailures int64
	failures    atomic.Int64
	client      *http.Client
}

func (c *httpCheck) define(flags *flag.FlagSet) {
	flags.DurationVar(&c.interval, "interval", 500*time.Millisecond, "the pause between requests")
	flags.DurationVar(&c.timeout, "timeout", 5*time.Second, "how long one request may take")
	flags.DurationVar(&c.patience, "patience", 5*time.Minute, "how long a target has to answer well for the first time")
	flags.DurationVar(&c.warmUp, "warm-up", 10*time.Second, "how long it may answer badly before that")
	flags.IntVar(&c.status, "status", 0, "the status of a good answer; by default any below 400")
	flags.StringVar(&c.body, "body", "", "text that a good answer contains")
	flags.DurationVar(&c.maxLatency, "max-latency", 0, "how long a good answer may take")
	flags.Int64Var(&c.maxFailures, "max-failures", 0, "how many bad answers are tolerated after a good one")
}

func (c *httpCheck) prepare(urls []string) error {
	if len(urls) == 0 {
		return errors.New("no URL to ask")
	}
	for _, target := range urls {
		if _, err := url.ParseRequestURI(target); err != nil {
			return err
		}
	}
	c.urls = urls
	// The timeout is the longer of the two, so that a slow answer is told from none.
	c.client = newClient(max(c.timeout, c.maxLatency+c.timeout/5))
	return nil
}

func (c *httpCheck) watch(ctx context.Context, out *log.Logger, passed func() error) error {
	var answered atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for _, target := range c.urls {
		group.Go(func() error {
			if err := c.awaitFirstResult(ctx, target, out); err != nil {
				return err
			}
			if answered.Add(1) == int64(len(c.urls)) && ctx.Err() == nil {
				if err := passed(); err != nil {
					return err
				}
			}
			return c.repeat(ctx, target, out)
		})
	}
	return group.Wait()
}

// awaitFirstResult waits for the target's first good answer. A task with no health check
// is running before it listens, and many servers say 503 while they load.
func (c *httpCheck) awaitFirstResult(ctx context.Context, target string, out *log.Logger) error {
	waiting := waitLog{out: out}
	start := time.Now()
	var firstBad time.Time
	for {
		err := c.checkOnce(ctx, target)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if _, bad := errors.AsType[badAnswer](err); bad {
			if firstBad.IsZero() {
				firstBad = time.Now()
			}
			if time.Since(firstBad) >= c.warmUp {
				return err
			}
		}
		if time.Since(start) >= c.patience {
			return fmt.Errorf("no good answer in %s: %w", c.patience, err)
		}
		waiting.note(err)
		if err := parallel.Sleep(ctx, c.interval); err != nil {
			return err
		}
	}
}

// repeat sends requests until one answer more than is tolerated has not been good.
func (c *httpCheck) repeat(ctx context.Context, target string, out *log.Logger) error {
	for {
		if err := parallel.Sleep(ctx, c.interval); err != nil {
			return err
		}
		err := c.checkOnce(ctx, target)
		if err == nil || ctx.Err() != nil {
			continue
		}
		failures := c.failures.Add(1)
		if failures <= c.maxFailures {
			out.Printf("tolerating failure %d of %d: %s", failures, c.maxFailures, oneLine(err))
			continue
		}
		if c.maxFailures > 0 {
			err = fmt.Errorf("%d failures, and maxFailures is %d; the last: %w", failures, c.maxFailures, err)
		}
		if isUnreachable(err) {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
		return err
	}
}

func (c *httpCheck) checkOnce(ctx context.Context, target string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	c.headers.addTo(request)
	start := time.Now()
	response, err := c.client.Do(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", target, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	if err := c.judge(response, start); err != nil {
		return fmt.Errorf("GET %s: %w", target, err)
	}
	return nil
}

func (c *httpCheck) judge(response *http.Response, start time.Time) error {
	status := fmt.Sprintf("status %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch {
	case c.status != 0 && response.StatusCode != c.status:
		return badAnswer(fmt.Sprintf("%s, and not %d", status, c.status))
	case c.status == 0 && response.StatusCode >= http.StatusBadRequest:
		return badAnswer(status)
	}
	// A body may never end, so it is read only if it matters. It is never quoted, as it may be private.
	if c.body != "" {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxBody))
		if !strings.Contains(string(body), c.body) {
			return badAnswer(fmt.Sprintf("the body lacks %q", c.body))
		}
	}
	if took := time.Since(start); c.maxLatency > 0 && took > c.maxLatency {
		return badAnswer(fmt.Sprintf("it took %s, and maxLatency is %s", took.Round(time.Millisecond), c.maxLatency))
	}
	return nil
}

// badAnswer is the fault of a target that did answer.
type badAnswer string

func (b badAnswer) Error() string { return string(b) }

// isUnreachable tells a host that may be gone from one that is there and refuses.
func isUnreachable(err error) bool {
	timeout, isNet := errors.AsType[net.Error](err)
	return (isNet && timeout.Timeout()) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}
