package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// hostPrograms lets a task run the host's programs, since no public image can be pulled.
const hostPrograms = `"/usr:/usr:ro", "/lib:/lib:ro", "/lib64:/lib64:ro", "/bin:/bin:ro", "/etc/passwd:/etc/passwd:ro"`

// postgresScript holds a lock on the volume for as long as the server lives, and logs whether it got it.
// Postgres's own lock file cannot tell, as a process ID means nothing in another container.
const postgresScript = `
exec 9>/data/lock
if flock -n 9; then echo alone; else echo overlap; fi >>/shared/starts
chown postgres /data
as="setpriv --reuid=postgres --regid=65534 --clear-groups"
[ -d /data/pg ] || $as "$BIN/initdb" --no-sync --auth=trust --locale=C /data/pg
exec $as "$BIN/postgres" -D /data/pg -k /shared -c listen_addresses= -c dynamic_shared_memory_type=mmap -c "$SETTING"
`

const postgresStack = `
	services:
	  ${NAME}:
	    image: ${PROBE}:1
	    entrypoint: [/bin/sh, /shared/start]
	    environment: {BIN: "${BIN}", SETTING: "${SETTING:-fsync=on}", PATH: "/usr/bin:/bin"}
	    healthcheck: {test: [CMD, "${BIN}/pg_isready", -h, /shared], interval: 2s, retries: 60}
	    stop_grace_period: 1m
	    volumes: ["data:/data", "${DIR}:/shared", {type: tmpfs, target: /tmp}, ` + hostPrograms + `]
	    deploy: {placement: {constraints: [node.role==worker]}}
	volumes: {data: {}}`

// database is a real Postgres under a steady stream of inserts.
type database struct {
	*lab.Stack
	t   *testing.T
	bin string

	mu        sync.Mutex
	committed []int
}

func newDatabase(t *testing.T) *database {
	s := sideBySide(t)
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		t.Fatal("Postgres is not installed; run `make setup`")
	}
	s.Write("start", postgresScript)
	if err := os.Chmod(s.Dir, 0o777); err != nil {
		t.Fatal(err)
	}
	return &database{Stack: s, t: t, bin: filepath.Dir(servers[0])}
}

func (d *database) apply(name string, vars ...string) lab.Result {
	args := d.ApplyArgs(postgresStack, append(vars, "NAME="+name, "BIN="+d.bin, "DIR="+d.Dir)...)
	if name != "db" {
		args = append(args, "--prune")
	}
	return d.Stackop(args...)
}

func (d *database) query(sql string) lab.Result {
	return d.Run(d.bin+"/psql", "-h", d.Dir, "-U", "postgres", "-Atc", sql)
}

// insert adds rows until ctx ends, and notes each one whose commit was confirmed.
func (d *database) insert(ctx context.Context) {
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	for id := 1; ctx.Err() == nil; id++ {
		if d.query(fmt.Sprintf("INSERT INTO rows VALUES (%d)", id)).Err() == nil {
			d.mu.Lock()
			d.committed = append(d.committed, id)
			d.mu.Unlock()
		}
		<-pace.C
	}
}

func (d *database) count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.committed)
}

// serves waits until the one named service runs, and has taken more rows.
func (d *database) serves(name string) {
	d.t.Helper()
	d.Runs(name, 1, "1")
	enough := d.count() + 10
	lab.Eventually(d.t, name+" takes rows", func() error {
		if n := d.count(); n < enough {
			return fmt.Errorf("%d of %d are committed", n, enough)
		}
		return nil
	})
}

func TestPostgresLosesNoRowThroughRenames(t *testing.T) {
	d := newDatabase(t)
	d.apply("db").OK(t)
	d.query("CREATE TABLE rows (id int PRIMARY KEY)").OK(t)
	ctx, cancel := context.WithCancel(t.Context())
	var client sync.WaitGroup
	client.Go(func() { d.insert(ctx) })
	defer client.Wait()
	defer cancel()
	d.serves("db")

	d.apply("postgres").OK(t)
	d.serves("postgres")
	d.AwaitGone("db")

	d.apply("pg", "SETTING=no_such_setting=1").Exits(t, 3, "pg: task failed", "Put back: postgres", "Stopped: pg")
	d.serves("postgres")
	d.KeepsLogs("pg", "no_such_setting")

	d.Stackop("rollback", "--wait", "--revision", "1", d.Name).OK(t)
	d.serves("db")
	awaitServices(t, d.Stack, "db")
	d.Await(v1alpha1.PhaseReady)

	cancel()
	client.Wait()
	stored := strings.Fields(d.query("SELECT id FROM rows").OK(t))
	for _, id := range d.committed {
		if !slices.Contains(stored, strconv.Itoa(id)) {
			t.Errorf("row %d was committed, and is lost", id)
		}
	}
	starts, err := os.ReadFile(filepath.Join(d.Dir, "starts"))
	if n := strings.Count(string(starts), "alone"); err != nil || n < 5 || strings.Contains(string(starts), "overlap") {
		t.Errorf("the servers started so: %q (%v)", starts, err)
	}
	t.Logf("%d rows were committed, over %d starts of a server", len(d.committed), strings.Count(string(starts), "\n"))
}
