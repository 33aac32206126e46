package bundle

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/cli/cli/compose/convert"
	stockloader "github.com/docker/cli/cli/compose/loader"
	"github.com/docker/cli/cli/compose/types"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// choices holds, for each field, values that clash in every way that the merge knows.
var choices = [][]string{
	{"user: a", "user: b", "user: ''"},
	{"read_only: true", "read_only: false"},
	{"init: true", "init: false"},
	{"stop_grace_period: 5s", "stop_grace_period: 0s", "stop_grace_period: 1m"},
	{"restart: always", "restart: on-failure:2", "restart: 'no'"},
	{"command: a b", "command: [c]", "command: []"},
	{"environment: [A=1, B=2]", "environment: {A: '', C: 1.50}", "environment: [A, B=]", "environment: {B: 3}"},
	{"labels: [a=1, b=2]", "labels: {a: '', c: 3}", "labels: [b]"},
	{"sysctls: {a: 1}", "sysctls: [a=0, b=1]"},
	{"cap_add: [CHOWN]", "cap_add: [KILL, CHOWN]"},
	{"dns: 10.0.0.1", "dns: [10.0.0.2, 10.0.0.1]"},
	{"extra_hosts: {b: 10.0.0.1, a: 10.0.0.2}", "extra_hosts: ['a:10.0.0.3']"},
	{"ulimits: {nofile: 1}", "ulimits: {nofile: {soft: 2, hard: 3}, nproc: 4}", "ulimits: {nofile: 0}"},
	{"ports: ['53:53', '53:53/udp']", "ports: ['53:54', '9:9', '80-81:80-81']", "ports: [1, 2]", "ports: [{target: 7, published: 9, mode: host}]"},
	{"volumes: ['/b:/y', '/a:/x:ro']", "volumes: ['vol:/x']", "volumes: [/w]"},
	{"secrets: [s, {source: s, target: copy}]", "secrets: [{source: s, mode: 0400}]", "secrets: [t]"},
	{"networks: [n]", "networks: {n: {aliases: [a]}}", "networks: {n: {aliases: [b], driver_opts: {k: 1}}, m: }", "networks: {n: {driver_opts: {j: 2}}}"},
	{"logging: {driver: a}", "logging: {driver: a, options: {k: 1}}", "logging: {options: {k: '', j: 2}}", "logging: {driver: b, options: {i: 3}}"},
	{"healthcheck: {test: a, retries: 3, interval: 1s}", "healthcheck: {test: [CMD, b], retries: 0}", "healthcheck: {interval: 0s, timeout: 2s}"},
	{
		"deploy: {replicas: 2, labels: [a=1], placement: {constraints: [node.role==worker], max_replicas_per_node: 2}}",
		"deploy: {replicas: 0, labels: {a: ''}, placement: {constraints: [node.id!=x], max_replicas_per_node: 0}}",
		"deploy: {update_config: {parallelism: 2, delay: 1s, max_failure_ratio: 0.5}, restart_policy: {condition: none, max_attempts: 2, delay: 1s}}",
		"deploy: {update_config: {parallelism: 0, delay: 0s, max_failure_ratio: 0}, restart_policy: {max_attempts: 0, delay: 0s}}",
		"deploy: {resources: {limits: {cpus: '1', memory: 8M, pids: 4}}}",
		"deploy: {resources: {limits: {cpus: '0', memory: '0', pids: 0}, reservations: {memory: 8M}}}",
	},
}

var topLevels = []string{
	"networks: {n: , m: }\nvolumes: {vol: {driver: a, labels: [a=1]}}\nsecrets: {s: {external: true}, t: {external: true}}",
	"networks: {n: {name: other}}\nvolumes: {vol: {name: named}}",
	"volumes: {vol: }",
	"",
}

func TestFilesMergeAsInTheStockCLI(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		options := Options{FS: hostfs.FS{}, Stack: "shop"}
		var details types.ConfigDetails
		for i, name := range []string{"a.yml", "b.yml", "c.yml"}[:rapid.IntRange(1, 3).Draw(t, "files")] {
			var fields []string
			for _, values := range choices {
				if rapid.IntRange(0, 2).Draw(t, "given") > 0 {
					fields = append(fields, rapid.SampledFrom(values).Draw(t, name))
				}
			}
			text := []byte(web(fields...) + topLevels[min(i, 1)*rapid.IntRange(0, len(topLevels)-1).Draw(t, "top level")])
			parsed, err := stockloader.ParseYAML(text)
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, name), text, 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			options.Files = append(options.Files, filepath.Join(dir, name))
			details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Config: parsed})
		}
		ours, err := Load(options)
		if err != nil {
			t.Fatal(err)
		}
		config, err := stockloader.Load(details)
		if err != nil {
			t.Fatal(err)
		}
		theirs, err := convert.Services(context.Background(), convert.NewNamespace("shop"), config, twoSecrets{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(theirs["web"], ours.Stack.Services[0].Spec, cmpopts.EquateEmpty(),
			cmpopts.SortSlices(func(a, b *swarm.SecretReference) bool { return a.File.Name < b.File.Name }),
		); diff != "" {
			t.Fatalf("-stock +ours:\n%s", diff)
		}
	})
}

type twoSecrets struct {
	client.APIClient
}

func (twoSecrets) ClientVersion() string {
	return "1.51"
}

func (twoSecrets) SecretList(context.Context, swarm.SecretListOptions) ([]swarm.Secret, error) {
	secrets := make([]swarm.Secret, 2)
	secrets[0].Spec.Name, secrets[1].Spec.Name = "s", "t"
	return secrets, nil
}

func merged(t *testing.T, base, over string) *Bundle {
	t.Helper()
	return files{"a.yml": base, "b.yml": over}.mustLoad(t, Options{Files: []string{"a.yml", "b.yml"}, Stack: "shop"})
}

func TestEachOddityOfTheMergeIsAWarningWithAWayRound(t *testing.T) {
	for _, tc := range []struct{ base, over, override, warning string }{
		{"read_only: true", "read_only: false", "read_only: !override false", "b.yml: line 4: services.web.read_only: is ignored"},
		{"environment: [A=1]", "environment: {A: ''}", "environment: {A: !override ''}", "lets no empty, zero or false value override line 4 of a.yml"},
		{"healthcheck: {test: a}", "healthcheck: {test: b}", "healthcheck: {test: !override b}", "adds it to the end"},
		{"ports: ['53:53']", "ports: ['53:53', '53:53/udp']", "ports: !override ['53:53', '53:53/udp']", "by published alone"},
		{"logging: {driver: a}", "logging: {driver: a, options: {k: 1}}", "logging: !override {driver: a, options: {k: 1}}", "which has none"},
		{"networks: {default: {aliases: [a]}}", "networks: {default: {driver_opts: {k: 1}}}", "networks: !override {default: {driver_opts: {k: 1}}}", "aliases: is lost"},
	} {
		t.Run(tc.over, func(t *testing.T) {
			wantWords(t, strings.Join(merged(t, web(tc.base), web(tc.over)).Warnings, "\n"), tc.warning)
			overridden := merged(t, web(tc.base), web(tc.override))
			want(t, overridden.Warnings, nil)
			want(t, hashes(overridden.Stack), hashes(files{"compose.yml": web(tc.over)}.mustLoad(t, Options{}).Stack))
		})
	}
}

func TestResetRemovesWhatAnEarlierFileGave(t *testing.T) {
	b := merged(t, web("ports: [80]", "environment: [A=1, B=2]", "user: u")+"  debug: {image: a}",
		web("ports: !reset []", "environment: {A: !reset null}", "user: !reset")+"  debug: !reset null")
	want(t, hashes(b.Stack), hashes(files{"compose.yml": web("environment: [B=2]")}.mustLoad(t, Options{}).Stack))
}

func TestSettingsMergeFieldByField(t *testing.T) {
	b := merged(t,
		web("x-stackop: {ignore: [replicas], rollout: {canaries: 2}}")+"x-stackop: {prune: true, adopt: true, rollout: {retries: 5}}",
		web("x-stackop: {ignore: [labels], rollout: {promote: Manual}}")+"x-stackop: {adopt: false}")
	service := b.Stack.Services[0]
	want(t, service.Ignore, []string{"labels"})
	if r := service.Rollout; !b.Stack.Prune || b.Stack.Adopt || *r.Canaries != 2 || *r.Retries != 5 || r.Promote != "Manual" {
		t.Errorf("stack = %+v", b.Stack)
	}
}

func TestExtendsMergesAsInDockerCompose(t *testing.T) {
	b := files{
		"compose.yml": `services:
  web:
    extends: middle
    env_file: web.env
    read_only: false
    ports: ["53:53/udp", "53:53"]
    volumes: ["/own:/data"]
    healthcheck: {test: own}
    dns: !reset []
  middle:
    extends: {file: lib/base.yml, service: base}
    image: app:1
    ports: !override []
`,
		"web.env": "A=file\nB=file",
		"lib/base.yml": `services:
  base:
    read_only: true
    environment: [A=base]
    ports: ["1:1"]
    dns: 10.0.0.1
    volumes: ["/base:/data", "./conf:/conf"]
    healthcheck: {test: base, retries: 9}
`,
	}.mustLoad(t, Options{Strict: true})
	conf, _ := filepath.Abs("lib/conf")
	plain := files{"compose.yml": web("environment: [A=base, B=file]", `ports: ["53:53/udp", "53:53"]`,
		`volumes: ["/own:/data", "`+conf+`:/conf"]`, "healthcheck: {test: own, retries: 9}")}.mustLoad(t, Options{})
	want(t, spec.Fields(spec.Compare(plain.Stack.Services[0].Spec, b.Stack.Service("web").Spec)), nil)
}

// Whatever two files hold, a controller reads the manifest as the files were read.
func FuzzLoad(f *testing.F) {
	for _, values := range choices {
		f.Add(web(values[0])+topLevels[0], web(values[1]))
	}
	f.Add(web("extends: b", "ports: !reset []")+"  b: {profiles: [x], depends_on: [web]}", web("x-stackop: {ignore: [env]}", "user: !override $$"))
	f.Fuzz(func(t *testing.T, base, over string) {
		if strings.Contains(strings.ReplaceAll(base+over, "profiles", ""), "file") || strings.Contains(base+over, "include") {
			t.Skip("it could name any file of this machine")
		}
		both, options := files{"a.yml": base, "b.yml": over}, Options{Files: []string{"a.yml", "b.yml"}, Stack: "shop"}
		if _, err := both.load(t, options); err != nil {
			wantFault(t, err)
			return
		}
		both.mustLoad(t, options)
	})
}
