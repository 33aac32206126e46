package check

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

type httpCheck struct {
	urls                                []string
	interval, timeout, patience, warmUp time.Duration
	client                              *http.Client
}

func (c *httpCheck) define(flags *flag.FlagSet) {
	flags.DurationVar(&c.interval, "interval", 500*time.Millisecond, "the pause between requests")
	flags.DurationVar(&c.timeout, "timeout", 5*time.Second, "how long one request may take")
	flags.DurationVar(&c.patience, "patience", 5*time.Minute, "how long a target has to answer well for the first time")
	flags.DurationVar(&c.warmUp, "warm-up", 10*time.Second, "how long it may answer badly before that")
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
	c.client = &http.Client{
		// A kept connection would hide a server that has stopped accepting new ones.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       c.timeout,
	}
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
			return c.repeat(ctx, target)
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
		if _, bad := errors.AsType[badStatus](err); bad {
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
		if err := sleep(ctx, c.interval); err != nil {
			return err
		}
	}
}

// repeat sends requests until the first answer that is not good.
func (c *httpCheck) repeat(ctx context.Context, target string) error {
	for {
		if err := sleep(ctx, c.interval); err != nil {
			return err
		}
		switch err := c.checkOnce(ctx, target); {
		case isUnreachable(err):
			return fmt.Errorf("%w: %w", errUnreachable, err)
		case err != nil:
			return err
		}
	}
}

func (c *httpCheck) checkOnce(ctx context.Context, target string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "stackop-check")
	response, err := c.client.Do(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", target, errors.Unwrap(err))
	}
	_ = response.Body.Close() // The status is the whole answer, and a body may never end.
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s: %w", target, badStatus(response.StatusCode))
	}
	return nil
}

type badStatus int

func (s badStatus) Error() string {
	return fmt.Sprintf("status %d %s", int(s), http.StatusText(int(s)))
}

// isUnreachable tells a host that may be gone from one that is there and refuses.
func isUnreachable(err error) bool {
	timeout, isNet := errors.AsType[net.Error](err)
	return (isNet && timeout.Timeout()) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}
