package git_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

var impatient = git.Client{Limits: git.Limits{Stall: 300 * time.Millisecond}}

func TestAServerThatNeverSpeaksIsLeft(t *testing.T) {
	t.Parallel()
	key := gitserver.NewKey(t)
	for _, scheme := range []string{"http", "https", "ssh"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			defer func() { _ = listener.Close() }()
			remote := git.Remote{URL: scheme + "://" + listener.Addr().String() + "/x", SSHKey: key.Private, KnownHosts: []string{key.Public}}
			wantError(t, failure(t, impatient, remote), "sent nothing for 0.3s")

			conn, err := listener.Accept()
			must(t, err)
			defer func() { _ = conn.Close() }()
			must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			if _, err := io.Copy(io.Discard, conn); err != nil {
				t.Errorf("the client did not hang up: %v", err)
			}
		})
	}
}

func TestAStallBeforeTheHeadersEndsAndIsForgotten(t *testing.T) {
	t.Parallel()
	server := oneFileRepo(t).StartHTTP(gitserver.HTTPOptions{TLS: true})
	fetch(t, git.Client{}, overHTTP(server), git.Ref{})
	server.Stall(true)
	wantError(t, failure(t, impatient, overHTTP(server)), "sent nothing")
	server.Stall(false)
	fetch(t, git.Client{}, overHTTP(server), git.Ref{})
}

// halfPack sends the first half of each pack, and then calls rest.
func halfPack(rest http.HandlerFunc) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
			body := answer.Body.Bytes()
			start := bytes.Index(body, []byte("PACK"))
			if start < 0 {
				_, _ = w.Write(body)
				return
			}
			_, _ = w.Write(body[:(start+len(body))/2])
			_ = http.NewResponseController(w).Flush()
			rest(w, r)
		})
	}
}

func TestAPackThatStopsHalfwayIsAnError(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	wait := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	stalled := repo.StartHTTP(gitserver.HTTPOptions{Wrap: halfPack(wait)})
	wantError(t, failure(t, impatient, overHTTP(stalled)), "sent nothing")
	cut := repo.StartHTTP(gitserver.HTTPOptions{Wrap: halfPack(func(http.ResponseWriter, *http.Request) {})})
	wantError(t, failure(t, git.Client{}, overHTTP(cut)), "broke off")
}

func TestAPackThatStopsHalfwayOverSSHIsAnError(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	repo.Commit("First", gitserver.Files{"large": noise(1, 200<<10)})
	remote := transport{ssh: true}.serve(repo)
	address, err := git.ParseURL(remote.URL)
	must(t, err)
	sshd := net.JoinHostPort(address.Host, address.Port)

	relay, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = relay.Close() }()
	go func() {
		for client, err := relay.Accept(); err == nil; client, err = relay.Accept() {
			go relayStart(client, sshd, 100<<10)
		}
	}()
	remote.URL = strings.Replace(remote.URL, sshd, relay.Addr().String(), 1)
	_, hostKey, _ := strings.Cut(remote.KnownHosts[0], " ")
	remote.KnownHosts = []string{hostKey}

	// The login must not be taken for a stall on a busy machine.
	_, tree := fetch(t, git.Client{Limits: git.Limits{Stall: 4 * time.Second}}, remote, git.Ref{})
	wantError(t, tree.Load(t.Context(), []string{"large"}), "sent nothing")
}

// relayStart passes on only the first bytes that the server sends.
func relayStart(client net.Conn, address string, bytes int64) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() { _, _ = io.CopyN(client, server, bytes) }()
	_, _ = io.Copy(server, client)
}

func TestADripEndsAtTheLimitOfTheCall(t *testing.T) {
	t.Parallel()
	drip := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		fmt.Fprint(w, "f000")
		for tick := time.Tick(10 * time.Millisecond); r.Context().Err() == nil; <-tick {
			fmt.Fprint(w, "x")
			_ = http.NewResponseController(w).Flush()
		}
	}
	remote := overHTTP(gitserver.NewRepo(t).StartHTTP(gitserver.HTTPOptions{Wrap: instead(always, drip)}))
	client := git.Client{Limits: git.Limits{Resolve: 200 * time.Millisecond, Fetch: 300 * time.Millisecond}}
	wantError(t, failure(t, client, remote), "limit of 0.2s")
	_, _, err := client.Fetch(t.Context(), remote, git.Tip{Hash: fmt.Sprintf("%040d", 1)}, nil)
	wantError(t, err, "limit of 0.3s")
}

func TestTheCallersContextEndsALoad(t *testing.T) {
	t.Parallel()
	server := oneFileRepo(t).StartHTTP(gitserver.HTTPOptions{})
	_, tree := fetch(t, git.Client{}, overHTTP(server), git.Ref{})
	server.Stall(true)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := tree.Load(ctx, []string{"a.yml"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	server.Stall(false)
	wantContent(t, tree, "a.yml", "a")
}
