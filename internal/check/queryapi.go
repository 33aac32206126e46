package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/stackop/stackop/internal/text"
)

// queryAPI asks a Prometheus server, and tells a refusal from a failure that may pass.
type queryAPI struct {
	api.Client
	headers *headers
	// status and body are those of the last answer. The library's errors have neither for a proxy's refusal.
	status int
	body   []byte
}

func newQueryAPI(address string, h *headers, timeout time.Duration) (*queryAPI, error) {
	client := newClient(timeout)
	// A server behind a proxy may be redirected to https, or to its path prefix.
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		first := earlier[0].URL
		elsewhere := next.URL.Hostname() != first.Hostname() || (first.Scheme == "https" && next.URL.Scheme != "https")
		if len(earlier) >= 10 || (elsewhere && len(h.secret) > 0) {
			return http.ErrUseLastResponse
		}
		return nil
	}
	server, err := api.NewClient(api.Config{Address: address, Client: client})
	if err != nil {
		// The parser's own error repeats the URL, with any password in it.
		return nil, fmt.Errorf("--url: %w", errors.Unwrap(err))
	}
	return &queryAPI{Client: server, headers: h}, nil
}

// Do implements api.Client.
func (q *queryAPI) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	q.headers.addTo(request)
	response, body, err := q.Client.Do(ctx, request)
	if q.status, q.body = 0, body; response != nil {
		q.status = response.StatusCode
	}
	return response, body, err
}

// query gives no time, so that the server uses its own clock.
func (q *queryAPI) query(ctx context.Context, query string) (model.Vector, error) {
	result, warnings, _, err := prometheus.NewAPI(q).Query(ctx, query, time.Time{})
	switch {
	case q.status == http.StatusRequestTimeout, q.status == http.StatusTooManyRequests,
		q.status >= http.StatusInternalServerError:
		return nil, fmt.Errorf("%w: %s", errNoAnswer, q.words())
	case q.status >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("the server %w the query: %s", errRefused, q.words())
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	// Some versions list their remarks on a query's style among the warnings.
	warnings = slices.DeleteFunc(warnings, func(w string) bool { return strings.HasPrefix(w, "PromQL info:") })
	if len(warnings) > 0 {
		return nil, fmt.Errorf("%w: the server warns: %s", errNoAnswer, strings.Join(warnings, "; "))
	}
	switch result := result.(type) {
	case model.Vector:
		return result, nil
	case *model.Scalar:
		return model.Vector{{Value: result.Value}}, nil
	default:
		return nil, fmt.Errorf("%w: the query must give an instant vector or a scalar", errRefused)
	}
}

// words are the last answer's error, or the start of its body, and its status.
func (q *queryAPI) words() string {
	var answer struct{ Error string }
	if json.Unmarshal(q.body, &answer) != nil || answer.Error == "" {
		// The secrets go before the cut, which could leave a part of one.
		answer.Error = text.Within(q.headers.conceal(string(q.body)), 200)
	}
	return strings.TrimSpace(fmt.Sprintf("%s (status %d %s)", answer.Error, q.status, http.StatusText(q.status)))
}
