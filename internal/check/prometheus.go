package check

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// errNoData marks the failures that say nothing about the canary, and that may pass with time.
var errNoData = errors.New("no data")

type prometheusCheck struct {
	url, query                  string
	min, max                    float64
	interval, timeout, patience time.Duration
	server                      prometheus.API
}

func (c *prometheusCheck) define(flags *flag.FlagSet) {
	flags.StringVar(&c.url, "url", "", "the server's address")
	flags.StringVar(&c.query, "query", "", "an instant query")
	flags.Float64Var(&c.min, "min", math.Inf(-1), "the least that a sample may be")
	flags.Float64Var(&c.max, "max", math.Inf(1), "the most that a sample may be")
	flags.DurationVar(&c.interval, "interval", time.Second, "the pause between queries")
	flags.DurationVar(&c.timeout, "timeout", 10*time.Second, "how long one query may take")
	flags.DurationVar(&c.patience, "patience", 2*time.Minute, "how long to wait for the first data")
}

func (c *prometheusCheck) prepare(args []string) error {
	if c.url == "" || c.query == "" || len(args) > 0 {
		return errors.New("prometheus takes --url and --query, and no other arguments than flags")
	}
	client, err := api.NewClient(api.Config{
		Address: c.url,
		Client:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: c.timeout},
	})
	if err != nil {
		// The parser's own error repeats the URL, with any password in it.
		return fmt.Errorf("--url: %w", errors.Unwrap(err))
	}
	c.server = prometheus.NewAPI(client)
	return nil
}

func (c *prometheusCheck) watch(ctx context.Context, out *log.Logger, passed func() error) error {
	if err := c.awaitFirstResult(ctx, out); err != nil {
		return err
	}
	err := passed()
	for err == nil {
		err = sleep(ctx, c.interval)
		if err == nil {
			err = c.checkOnce(ctx)
		}
	}
	return err
}

// awaitFirstResult waits for the first data, since a new canary has yet to be scraped.
func (c *prometheusCheck) awaitFirstResult(ctx context.Context, out *log.Logger) error {
	waiting := waitLog{out: out}
	start := time.Now()
	for {
		err := c.checkOnce(ctx)
		if !errors.Is(err, errNoData) || ctx.Err() != nil {
			return err
		}
		if time.Since(start) >= c.patience {
			return fmt.Errorf("after %s, still %w", c.patience, err)
		}
		waiting.note(err)
		if err := sleep(ctx, c.interval); err != nil {
			return err
		}
	}
}

func (c *prometheusCheck) checkOnce(ctx context.Context) error {
	// With no time given, the server uses its own clock.
	result, _, _, err := c.server.Query(ctx, c.query, time.Time{})
	if refusal, ok := errors.AsType[*prometheus.Error](err); ok && refusal.Type == prometheus.ErrBadData {
		return fmt.Errorf("the server refused the query: %s", refusal.Msg)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNoData, err)
	}
	switch result := result.(type) {
	case model.Vector:
		return c.checkBounds(result)
	case *model.Scalar:
		return c.checkBounds(model.Vector{{Value: result.Value}})
	default:
		return errors.New("the query must give an instant vector or a scalar")
	}
}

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
			return fmt.Errorf("%s is %s, below the min of %s", series, decimal(value), decimal(c.min))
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
