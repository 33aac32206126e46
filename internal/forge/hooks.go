package forge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// longestDelivery is the most that GitHub sends.
	longestDelivery = 25 << 20
	longestHeaders  = 16 << 10
	headerTimeout   = 5 * time.Second
	secretTimeout   = 5 * time.Second
	deliveryTimeout = 30 * time.Second
)

// The results that Observe is given.
const (
	accepted = "accepted"
	ignored  = "ignored"
	refused  = "refused"
)

// hookPath is slow to compile, and every command would wait for that.
var hookPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/hooks/([A-Za-z0-9._-]{1,253})$`) })

// refEvents has, for each header that names an event, the events that can move a branch or a tag.
var refEvents = map[string][]string{
	"X-Github-Event":  {"push", "create", "delete"},
	"X-Gitea-Event":   {"push", "create", "delete"},
	"X-Forgejo-Event": {"push", "create", "delete"},
	// Only the payload of a System Hook says whether it is a push, so each counts as one.
	"X-Gitlab-Event": {"Push Hook", "Tag Push Hook", "System Hook"},
}

// Hooks is the handler of `POST /hooks/{name}`. A delivery is only a hint to fetch, so its payload is never parsed,
// and a replay does no harm. The functions are called concurrently.
type Hooks struct {
	// Secret returns the secret of a name's webhook. Space around it is ignored, and an empty one admits nothing.
	// It is called before the delivery is known to be authentic, so it must be cheap.
	Secret func(ctx context.Context, name string) (secret []byte, found bool)
	// Hint is called for each authentic delivery of a push, or of the creation or deletion of a branch or tag.
	// It must not block.
	Hint func(name string)
	// Observe, if set, is given "accepted", "ignored" or "refused" for each request.
	Observe func(result string)
}

// Server returns a server for h, with limits that are fit for the open internet.
func (h Hooks) Server() *http.Server {
	return &http.Server{
		Handler:                      h,
		ReadHeaderTimeout:            headerTimeout,
		ReadTimeout:                  deliveryTimeout,
		WriteTimeout:                 deliveryTimeout + secretTimeout,
		IdleTimeout:                  headerTimeout,
		MaxHeaderBytes:               longestHeaders,
		DisableGeneralOptionsHandler: true,
	}
}

// ServeHTTP answers 202 to a hint, 200 to another authentic event, and 403 to an unknown name or a wrong secret.
func (h Hooks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	code, message := h.receive(w, r)
	if h.Observe != nil {
		h.Observe(resultOf(code))
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, message)
}

func resultOf(code int) string {
	switch code {
	case http.StatusAccepted:
		return accepted
	case http.StatusOK:
		return ignored
	default:
		return refused
	}
}

// receive returns the answer, which a person can read in the forge's list of deliveries.
func (h Hooks) receive(w http.ResponseWriter, r *http.Request) (code int, message string) {
	path := hookPath().FindStringSubmatch(r.URL.Path)
	if path == nil {
		return http.StatusNotFound, "The URL of a webhook ends in /hooks/ and the Source's name."
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "A webhook must use POST."
	}
	name := path[1]
	authentic, err := verify(r.Header, http.MaxBytesReader(w, r.Body, longestDelivery), h.secretOf(r.Context(), name))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge, "The payload is over 25 MiB. The next poll will find the commit."
	case err != nil:
		return http.StatusBadRequest, "The payload did not arrive whole."
	case !authentic:
		return http.StatusForbidden, "No Source has this name and this secret. Check the URL and webhook.secret."
	case !movesRef(r.Header):
		return http.StatusOK, "The secret is right. This event moves no branch or tag, so nothing is fetched."
	default:
		h.Hint(name)
		return http.StatusAccepted, "The repository will be fetched."
	}
}

// secretOf gives a name that has no secret one that nobody knows. Its delivery then takes the same steps as one with
// a wrong signature, so the answers do not tell which names exist.
func (h Hooks) secretOf(ctx context.Context, name string) []byte {
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	secret, found := h.Secret(ctx, name)
	if secret = bytes.TrimSpace(secret); !found || len(secret) == 0 {
		return []byte(rand.Text())
	}
	return secret
}

func movesRef(header http.Header) bool {
	for name, events := range refEvents {
		if slices.Contains(events, header.Get(name)) {
			return true
		}
	}
	return false
}
