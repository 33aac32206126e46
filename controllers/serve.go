package controllers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stackop/stackop/controllers/image"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	dockerengine "github.com/stackop/stackop/internal/swarm/docker"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/webhook"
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

	metrics := newMetrics(o.Version)
	docker, err := dockerengine.FromEnv(metrics.observeCall)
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
	var atStart lease.Notes
	keyring, err := secrets.LoadKeyring(o.SecretsDir)
	if err != nil {
		log.Error(err, "some registry credentials cannot be used")
		atStart.Logins = text.Line(err.Error())
	}
	settings := stack.Options{Image: o.Image, Keyring: keyring, Metrics: metrics.registry}
	hook, err := loadWebhook(o.SecretsDir)
	if err != nil {
		log.Error(err, "no notifications will be sent")
		atStart.Webhook = text.Line(err.Error())
	} else if hook != nil {
		settings.Notify = hook.Post
	}
	notes := func() lease.Notes { return withWebhook(atStart, hook) }
	images := image.Options{Keyring: keyring, Metrics: metrics.registry}
	m := New(Options{Stack: settings, Image: images, Manager: manager.Options{
		Engine: docker, Log: log, Metrics: metrics.registry,
		Replica: lease.Controller{ID: id, Version: o.Version, Node: o.Node, Notes: notes},
	}})

	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: endpoints(m, metrics.registry), ReadHeaderTimeout: 10 * time.Second}
	defer func() { _ = server.Close() }()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error(err, "the metrics server has stopped")
		}
	}()
	return m.Run(ctx)
}

// loadWebhook returns nil if the controllers have none.
func loadWebhook(secretsDir string) (*webhook.Webhook, error) {
	secret, err := os.ReadFile(filepath.Join(secretsDir, secrets.WebhookTarget))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return webhook.Parse(string(secret))
}

// withWebhook adds how the calls to hook have gone. hook may be nil.
func withWebhook(notes lease.Notes, hook *webhook.Webhook) lease.Notes {
	if hook == nil {
		return notes
	}
	health := hook.Health()
	if notes.Webhook = health.Failure; notes.Webhook == "" {
		notes.EarlierRefusal = health.Refusal
	}
	return notes
}

func endpoints(m *manager.Manager, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(m.Alive))
	mux.Handle("GET /readyz", probe(m.Ready))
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
