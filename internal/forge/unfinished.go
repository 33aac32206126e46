package forge

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Refusal is an error that another try will not cure.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// Busy is a forge's request to wait before the next try.
type Busy struct {
	Message string
	Wait    time.Duration
}

func (b *Busy) Error() string { return b.Message }

// KindOfHost is not written yet.
func KindOfHost(host string) Kind { return "" }

// Locate is not written yet.
func Locate(kind Kind, scheme, host, port, path, api string) (Repository, error) {
	return Repository{}, errors.ErrUnsupported
}

// SharesHost is not written yet.
func (r Repository) SharesHost(scheme, host, port string) bool { return false }

// Post is not written yet.
func (r Repository) Post(ctx context.Context, s Status) error { return errors.ErrUnsupported }

// Hooks is not written yet.
type Hooks struct {
	Secret  func(ctx context.Context, name string) (secret []byte, found bool)
	Hint    func(name string)
	Observe func(result string)
}

func (Hooks) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusNotImplemented)
}

// Server is not written yet.
func (h Hooks) Server() *http.Server { return &http.Server{Handler: h, ReadHeaderTimeout: time.Second} }
