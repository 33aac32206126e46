package controllers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// ServeOptions are the settings of `stackop controller`.
type ServeOptions struct {
	// Listen is the address of /metrics, /healthz and /readyz.
	Listen string
	// SecretsDir holds the key, the registry logins and the webhook's URL.
	SecretsDir           string
	Image, Node, Version string
	Log                  logr.Logger
}

// Serve runs a replica against the engine that DOCKER_HOST names, until ctx ends.
func Serve(ctx context.Context, o ServeOptions) error {
	const idLength = 10
	id := strings.ToLower(rand.Text()[:idLength])
	log := o.Log.WithValues("controller", id)
	log.Info("starting", "version", o.Version, "node", o.Node)

	metrics := newMetrics()
	docker, err := engine.FromEnv(metrics.observeCall)
	if err != nil {
		return err
	}
	defer func() { _ = docker.Close() }()
	info, err := docker.Info(ctx)
	if err != nil {
		return fmt.Errorf("asking the engine: %w", err)
	}
	if !info.InSwarm {
		return errors.New("the engine is not in a swarm; run `docker swarm init`")
	}

	// A bad secret costs its own feature, and must not stop the rollouts.
	keyring, err := secrets.LoadKeyring(o.SecretsDir)
	if err != nil {
		log.Error(err, "some registry credentials cannot be used")
	}
	notifier, err := loadNotifier(o.SecretsDir, log, metrics)
	if err != nil {
		log.Error(err, "no notifications will be sent")
	}
	l := newLoop(New(Options{
		Engine: docker, Clock: clock.RealClock{}, Log: log, Keyring: keyring,
		ID: id, Version: o.Version, Image: o.Image, Node: o.Node, metrics: metrics, notifier: notifier,
	}))
	metrics.watch(l)

	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: endpoints(l), ReadHeaderTimeout: 10 * time.Second}
	defer func() { _ = server.Close() }()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error(err, "the metrics server has stopped")
		}
	}()
	return l.run(ctx)
}

func endpoints(l *loop) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", l.metrics.handler())
	mux.Handle("GET /healthz", probe(l.alive))
	mux.Handle("GET /readyz", probe(l.ready))
	return mux
}

func probe(test func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := test(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
