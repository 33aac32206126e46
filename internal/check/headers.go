package check

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// headers are those that a check adds to each request.
type headers struct {
	values                 http.Header
	tokenFile, headersFile string
	// secret has the values that came from a file.
	secret []string
}

func (h *headers) define(flags *flag.FlagSet) {
	h.values = http.Header{"User-Agent": {"stackop-check"}}
	flags.Func("header", `a header to send, as "Name: value"`, func(line string) error {
		_, err := h.set(line)
		return err
	})
	flags.StringVar(&h.tokenFile, "token-file", "", "a file that holds a bearer token")
	flags.StringVar(&h.headersFile, "headers-file", "", "a file that holds a header on each line")
}

func (h *headers) set(line string) (value string, err error) {
	name, value, found := strings.Cut(line, ":")
	value = strings.TrimSpace(value)
	if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return "", errors.New(`is not of the form "Name: value"`)
	}
	h.values.Set(name, value)
	return value, nil
}

// readSecrets repeats nothing of a file in its errors.
func (h *headers) readSecrets() error {
	if h.headersFile != "" {
		data, err := os.ReadFile(h.headersFile)
		if err != nil {
			return err
		}
		for i, line := range strings.Split(string(data), "\n") {
			if strings.TrimSpace(line) == "" {
				continue
			}
			value, err := h.set(line)
			if err != nil {
				return fmt.Errorf("line %d of the headersSecret %w", i+1, err)
			}
			// A server may repeat a credential without its scheme.
			h.secret = append(h.secret, value, value[strings.LastIndex(value, " ")+1:])
		}
	}
	if h.tokenFile == "" {
		return nil
	}
	data, err := os.ReadFile(h.tokenFile)
	if err != nil {
		return err
	}
	token := strings.TrimSpace(string(data))
	if _, err := h.set("Authorization: Bearer " + token); err != nil || token == "" {
		return errors.New("the tokenSecret does not hold a token on one line")
	}
	h.secret = append(h.secret, token)
	return nil
}

func (h *headers) addTo(request *http.Request) {
	maps.Copy(request.Header, h.values)
	request.Host = cmp.Or(h.values.Get("Host"), request.Host)
}

// conceal keeps the secrets out of a message that quotes a server, as that ends up in the stack's status.
func (h *headers) conceal(message string) string {
	const shortest = 4 // Hiding anything shorter would garble the message, and protect nothing.
	for _, value := range h.secret {
		if len(value) >= shortest {
			message = strings.ReplaceAll(message, value, "(hidden)")
		}
	}
	return message
}

// concealingLog conceals each line that is written to it.
type concealingLog struct {
	to      io.Writer
	headers *headers
}

func (l concealingLog) Write(line []byte) (int, error) {
	_, err := io.WriteString(l.to, l.headers.conceal(string(line)))
	return len(line), err
}

// newClient returns a client that follows no redirect.
func newClient(timeout time.Duration) *http.Client {
	return &http.Client{
		// A kept connection would hide a server that has stopped accepting new ones.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}
}
