//go:build bench

package bench

import (
	"crypto/hmac"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/install"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/gitserver"
	"github.com/stackop/stackop/test/lab"
)

var (
	gitStacks = flag.Int("git-stacks", 200, "number of stacks in the large repository")
	gitOther  = flag.Int("git-megabytes", 500, "size of the other files in the large repository")
)

// addSource stores a Source, and returns a function that waits until it is Ready on a commit.
func (b bench) addSource(name, spec string) (awaitReady func(commit string)) {
	id, err := b.engine.CreateConfig(b.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: name},
		Data:        fmt.Appendf(nil, "apiVersion: source.stackop.swarm/v1alpha1\nkind: Source\nmetadata: {name: %s}\nspec: {%s}\n", name, spec),
	})
	b.must(err)
	return func(commit string) {
		lab.Within(b.t, 10*time.Minute, name+" is Ready", func() error {
			config, err := b.engine.Config(b.t.Context(), id)
			labels := config.Spec.Labels
			if err == nil && (labels[v1alpha1.LabelCommit] != commit || labels[v1alpha1.LabelPhase] != string(v1alpha1.PhaseReady)) {
				err = fmt.Errorf("%s: %s", labels[v1alpha1.LabelPhase], labels[v1alpha1.LabelMessage])
			}
			return err
		})
	}
}

// TestWebhook times a push webhook, and the commands that a pipeline would run in its place.
func TestWebhook(t *testing.T) {
	const samples, secret = 21, "a secret"
	b := start(t)
	// A port in host mode needs no IPVS.
	b.Edit(t, "service", "update", "--env-add", install.EnvHookListen+"=:9000",
		"--publish-add", "mode=host,target=9000,published=9000", v1alpha1.ControllerService)
	b.AwaitControllers(t, 3)

	repo := gitserver.NewRepo(t)
	repo.AllowFilter(true)
	commit := func(value int) string {
		return repo.Commit("Change", gitserver.Files{"compose.yml": compose(3, fmt.Sprint("v", value))})
	}
	first := commit(1)
	forSwarm, forShell := repo.StartHTTP(gitserver.HTTPOptions{Listener: b.Listen(t)}), repo.StartHTTP(gitserver.HTTPOptions{})
	awaitReady := b.addSource("infra", fmt.Sprintf("git: {url: %q, interval: 24h}, stacks: [{name: hooked, files: [compose.yml]}], webhook: {secret: %q}",
		forSwarm.URL, b.WithStdin(secret).Stackop("seal").OK(t)))
	byHand := func() {
		dir := t.TempDir()
		b.WithEnv(gitserver.Env()...).Run("git", "clone", "-q", "--depth", "1", forShell.URL, dir).OK(t)
		b.In(dir).Stackop("apply", "-d", "-c", "compose.yml", "manual").OK(t)
	}
	awaitReady(first)
	byHand()
	b.awaitReady("manual", 1)

	events := b.listen()
	var hooked, exited, written []time.Duration
	for revision := 2; revision <= samples+1; revision++ {
		hash := commit(revision)
		b.settle()
		began := time.Now()
		// The replicas take turns, so most deliveries reach one that does not have the Source.
		b.postHook("http://"+b.Managers()[revision%3].Address+":9000/hooks/infra", secret)
		awaitReady(hash)
		hooked = append(hooked, b.first(events(), began, engine.Updated, "hooked_s0").Sub(began))

		b.settle()
		began = time.Now()
		exited = append(exited, timed(byHand))
		b.awaitReady("manual", revision)
		written = append(written, b.first(events(), began, engine.Updated, "manual_s0").Sub(began))
	}
	t.Logf("webhook to the first service write: median %s, slowest %s", median(hooked).Round(time.Millisecond), slices.Max(hooked).Round(time.Millisecond))
	for what, took := range map[string][]time.Duration{"until apply exits": exited, "until the first service write": written} {
		t.Logf("clone and apply -d, %s: median %s; the webhook takes %.2f times that",
			what, median(took).Round(time.Millisecond), float64(median(hooked))/float64(median(took)))
	}
}

func (b bench) postHook(url, secret string) {
	const body = "{}"
	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write([]byte(body))
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodPost, url, strings.NewReader(body))
	b.must(err)
	request.Header.Set("X-GitHub-Event", "push")
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	response, err := b.HTTP().Do(request)
	b.must(err)
	if b.must(response.Body.Close()); response.StatusCode != http.StatusAccepted {
		b.t.Fatalf("the webhook got %s", response.Status)
	}
}

// TestLargeRepository counts what polls and one commit cost, and the most memory that any controller has had.
func TestLargeRepository(t *testing.T) {
	b := start(t)
	repo := gitserver.NewRepo(t)
	repo.AllowFilter(true)
	b.writeOtherFiles(repo.Dir, *gitOther)
	files := gitserver.Files{}
	for i := range *gitStacks {
		dir := fmt.Sprintf("apps/app%03d/", i)
		files[dir+"compose.yml"] = fmt.Sprintf("services: {web: {image: %q, env_file: [web.env], secrets: [db], configs: [site], deploy: {replicas: 0}}}\n"+
			"secrets: {db: {file: db.txt}}\nconfigs: {site: {file: site.conf}}\n", lab.Probe(tags[0]))
		files[dir+"web.env"], files[dir+"db.txt"], files[dir+"site.conf"] = fmt.Sprint("N=", i), fmt.Sprint("secret ", i), fmt.Sprint("config ", i)
	}
	first := repo.Commit("First", files)
	server := repo.StartHTTP(gitserver.HTTPOptions{Listener: b.Listen(t)})
	took := timed(func() {
		b.addSource("infra", fmt.Sprintf("git: {url: %q, interval: 1s}, discover: 'apps/*/compose.yml'", server.URL))(first)
	})
	t.Logf("%d stacks beside %d MB: all Ready in %s, after %d fetches of %d kB",
		*gitStacks, *gitOther, took.Round(time.Second), server.Fetches(), server.BytesSent()/1000)

	events := b.listen()
	b.awaitQuiet(events)
	quiet, requests, fetches := len(events()), server.Requests(), server.Fetches()
	const polls = 30
	lab.Eventually(t, "some polls have been made", func() error {
		if made := server.Requests() - requests; made < polls {
			return fmt.Errorf("%d so far", made)
		}
		return nil
	})
	t.Logf("%d polls that find nothing: %d writes beside the heartbeats, %d fetches",
		polls, len(slices.DeleteFunc(slices.Clone(events()[quiet:]), isHeartbeat)), server.Fetches()-fetches)

	seen, fetches, sent := len(events()), server.Fetches(), server.BytesSent()
	repo.Commit("Change one", gitserver.Files{"apps/app007/web.env": "N=new"})
	began := time.Now()
	b.awaitReady("app007", 2)
	b.settle()
	revisions := slices.DeleteFunc(slices.Clone(events()[seen:]), func(e heard) bool {
		return e.Action != engine.Created || !strings.Contains(e.Name, ".git-")
	})
	t.Logf("a commit to one stack: %d revisions, %d fetches of %d kB; its service is written after %s, the poll's wait included",
		len(revisions), server.Fetches()-fetches, (server.BytesSent()-sent)/1000,
		b.first(events(), began, engine.Updated, "app007_web").Sub(began).Round(time.Millisecond))
	t.Logf("the controllers' peak resident memory, in MiB: %v", b.peakMemory())
}

var digitsOn = regexp.MustCompile(`\d.*`)

// awaitQuiet waits out the writes that follow a large deploy, such as those of Swarm's allocator, and says what they were.
func (b bench) awaitQuiet(events func() []heard) {
	const quiet = 5 * time.Second
	last, counts := time.Now(), map[string]int{}
	lab.Eventually(b.t, "the deploy's last writes are over", func() error {
		clear(counts)
		for _, e := range slices.DeleteFunc(slices.Clone(events()), isHeartbeat) {
			last = e.at
			counts[fmt.Sprint(e.Action, " ", e.Type, " ", digitsOn.ReplaceAllString(e.Name, "*"))]++
		}
		if time.Since(last) < quiet {
			return fmt.Errorf("so far: %v", counts)
		}
		return nil
	})
	b.t.Logf("writes since a second before the Source was Ready: %v", counts)
}

// writeOtherFiles writes files of 25 kB that do not compress.
func (b bench) writeOtherFiles(root string, megabytes int) {
	random, content := rand.NewChaCha8([32]byte{}), make([]byte, 25_000)
	for i := range megabytes * 40 {
		dir := filepath.Join(root, "other", strconv.Itoa(i/100))
		_, _ = random.Read(content)
		b.must(os.MkdirAll(dir, 0o755))
		b.must(os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), content, 0o644))
	}
}
