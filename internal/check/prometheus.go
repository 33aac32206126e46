package check

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/stackop/stackop/internal/check/promql"
	"github.com/stackop/stackop/internal/parallel"
)

// These mark the failures that say nothing about the new version, and that may pass with time.
var (
	errNoData   = errors.New("no data")
	errNoAnswer = errors.New("no whole answer from Prometheus")
)

type prometheusCheck struct {
	url, query                          string
	headers                             *headers
	min, max                            float64
	interval, timeout, patience, outage time.Duration

	server *queryAPI
	// start is when the check began. No older data counts.
	start time.Time
}

func (c *prometheusCheck) define(flags *flag.FlagSet) {
	flags.StringVar(&c.url, "url", "", "the server's address")
	flags.StringVar(&c.query, "query", "", "an instant query")
	flags.Float64Var(&c.min, "min", math.Inf(-1), "the least that a sample may be")
	flags.Float64Var(&c.max, "max", math.Inf(1), "the most that a sample may be")
	flags.DurationVar(&c.interval, "interval", time.Second, "the pause between queries")
	flags.DurationVar(&c.timeout, "timeout", 10*time.Second, "how long one query may take")
	flags.DurationVar(&c.patience, "patience", 2*time.Minute, "how long to wait for the first data")
	flags.DurationVar(&c.outage, "outage", 10*time.Second, "how long the server may give no whole answer after that")
}

func (c *prometheusCheck) prepare(args []string) error {
	if c.url == "" || c.query == "" || len(args) > 0 {
		return errors.New("prometheus takes --url and --query, and no other arguments than flags")
	}
	var err error
	c.server, err = newQueryAPI(c.url, c.headers, c.timeout)
	return err
}

func (c *prometheusCheck) watch(ctx context.Context, out *log.Logger, passed func() error) error {
	c.start = time.Now()
	if err := c.awaitFirstResult(ctx, out); err != nil {
		return err
	}
	if err := passed(); err != nil {
		return err
	}
	return c.repeat(ctx, out)
}

// awaitFirstResult waits for the first data, since a new task has yet to be scraped.
func (c *prometheusCheck) awaitFirstResult(ctx context.Context, out *log.Logger) error {
	waiting := waitLog{out: out}
	for {
		if err := parallel.Sleep(ctx, c.interval); err != nil {
			return err
		}
		shortened, err := c.checkOnce(ctx)
		// A count over a shortened range may only need more time to reach its min.
		_, tooLow := errors.AsType[belowMin](err)
		if mayPass := errors.Is(err, errNoData) || errors.Is(err, errNoAnswer) || (tooLow && shortened); !mayPass {
			return err
		}
		if time.Since(c.start) >= c.patience {
			return fmt.Errorf("after %s, still %w", c.patience, err)
		}
		waiting.note(err)
	}
}

// repeat asks until the result is not good, or the server has given none for too long.
func (c *prometheusCheck) repeat(ctx context.Context, out *log.Logger) error {
	waiting := waitLog{out: out}
	var silentSince time.Time
	for {
		if err := parallel.Sleep(ctx, c.interval); err != nil {
			return err
		}
		switch _, err := c.checkOnce(ctx); {
		case err == nil:
			silentSince = time.Time{}
		case !errors.Is(err, errNoAnswer):
			return err
		case silentSince.IsZero():
			silentSince = time.Now()
			waiting.note(err)
		case time.Since(silentSince) >= c.outage:
			return fmt.Errorf("for %s, %w", c.outage, err)
		}
	}
}

// checkOnce also reports whether it had to shorten one of the query's ranges.
func (c *prometheusCheck) checkOnce(ctx context.Context) (shortened bool, err error) {
	query, shortened := promql.Within(c.query, time.Since(c.start))
	samples, err := c.server.query(ctx, query)
	if err != nil {
		return shortened, err
	}
	return shortened, c.checkBounds(samples)
}

type belowMin struct{ error }

func (c *prometheusCheck) checkBounds(samples model.Vector) error {
	if len(samples) == 0 {
		return fmt.Errorf("%w: the query matches no series", errNoData)
	}
	var undefined error
	for _, sample := range samples {
		series := "the value"
		if len(sample.Metric) > 0 {
			series = sample.Metric.String()
		}
		switch value := float64(sample.Value); {
		case sample.Histogram != nil:
			return fmt.Errorf("%s is a histogram, and not a number", series)
		case value < c.min:
			return belowMin{fmt.Errorf("%s is %s, below the min of %s", series, decimal(value), decimal(c.min))}
		case value > c.max:
			return fmt.Errorf("%s is %s, above the max of %s", series, decimal(value), decimal(c.max))
		case math.IsNaN(value):
			undefined = fmt.Errorf("%w: %s is NaN", errNoData, series)
		}
	}
	return undefined
}

func decimal(value float64) string {
	return strconv.FormatFloat(value, 'g', -1, 64)
}
