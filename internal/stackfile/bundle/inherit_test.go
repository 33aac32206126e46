package bundle

import (
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/swarm/spec"
)

const mountable = "configs: {c: {external: true}, d: {external: true}}\nsecrets: {s: {external: true}, t: {external: true}}\n"

// wantWeb checks that b's service is the one that these fields give on their own.
func wantWeb(t *testing.T, b *Bundle, fields string) {
	t.Helper()
	plain := files{"compose.yml": web(fields) + mountable}.mustLoad(t, Options{})
	want(t, spec.Compare(plain.Stack.Service("web").Spec, b.Stack.Service("web").Spec), nil)
}

// The rules are the same under extends, between the paths of an include, and over an included file.
func TestDockerComposesRulesOfMerging(t *testing.T) {
	const syslog = "logging: {driver: syslog, options: {tag: a}}"
	for _, tc := range []struct{ name, base, own, want string }{
		{"another logging driver", syslog, "logging: {driver: local, options: {max-file: 2}}", "logging: {driver: local, options: {max-file: 2}}"},
		{"another logging driver alone", syslog, "logging: {driver: none}", "logging: {driver: none}"},
		{"the same logging driver", syslog, "logging: {driver: syslog, options: {env: b}}", "logging: {driver: syslog, options: {tag: a, env: b}}"},
		{"no logging driver", syslog, "logging: {options: {tag: b}}", "logging: {driver: syslog, options: {tag: b}}"},
		{"a null command", "command: a", "command: null", ""},
		{"an entrypoint with nothing after it", "entrypoint: a", "entrypoint:", ""},
		{"any other null", "user: a", "user: null", "user: a"},
		{"a port in another mode", "ports: ['80:80']", "ports: [{target: 80, published: 80, mode: host}]", "ports: [{target: 80, published: 80, mode: host}]"},
		{"an unpublished port in both forms", "ports: [80]", "ports: [{target: 80}]", "ports: [{target: 80}]"},
		{"a target with a slash", "volumes: ['/a:/x/']", "volumes: ['/b:/x']", "volumes: ['/b:/x']"},
		{"a secret's default target", "secrets: [s]", "secrets: [{source: t, target: /run/secrets/s}]", "secrets: [{source: t, target: /run/secrets/s}]"},
		{"a config's default target", "configs: [c]", "configs: [{source: d, target: /c}]", "configs: [{source: d, target: /c}]"},
		{"a host that is reset", "extra_hosts: {a: 10.0.0.1, b: 10.0.0.2}", "extra_hosts: {a: !reset null}", "extra_hosts: {b: 10.0.0.2}"},
		{"a host that is overridden", "extra_hosts: ['a:10.0.0.1']", "extra_hosts: {a: !override 10.0.0.2}", "extra_hosts: {a: 10.0.0.2}"},
		{"an env_file that is named again", "env_file: [a.env, b.env]", "env_file: [{path: a.env, required: false}]", "environment: [A=b]"},
		{"a label_file that is named again", "label_file: [a.env, b.env]", "label_file: a.env", "labels: [A=b]"},
		{"a variable that is reset over an env_file", "env_file: a.env", "environment: {A: !reset null}", "environment: [A=a]"},
	} {
		for way, compose := range map[string]string{
			"extends": web("extends: {file: base.yml, service: web}", tc.own),
			"paths":   "include: [{path: [base.yml, own.yml]}]\n",
			"include": web(tc.own) + "include: [base.yml]\n",
		} {
			t.Run(tc.name+"/"+way, func(t *testing.T) {
				wantWeb(t, files{
					"compose.yml": compose + mountable, "base.yml": web(tc.base), "own.yml": web(tc.own),
					"a.env": "A=a", "b.env": "A=b",
				}.mustLoad(t, Options{}), tc.want)
			})
		}
	}
}

func TestANameAloneReplacesAnInheritedCondition(t *testing.T) {
	b := files{
		"compose.yml": web("extends: {file: base.yml, service: web}", "depends_on: [db]") + "  db: {image: db}",
		"base.yml":    web("depends_on: {db: {condition: service_completed_successfully}}"),
	}.mustLoad(t, Options{})
	want(t, b.Stack.Service("db").OneShot, nil)
	wantWords(t, strings.Join(b.Warnings, "\n"), "compose.yml: line 5", "replaces the condition", "line 4 of base.yml")
}

func TestWhatALaterFileTakesBack(t *testing.T) {
	for _, tc := range []struct{ name, base, over, want string }{
		{"a null command", web("command: a", "entrypoint: b"), web("command: null"), "entrypoint: b"},
		{"another logging driver", web("logging: {driver: a, options: {k: 1}}"), web("logging: {driver: b}"), "logging: {driver: b}"},
		{"a host", web("extra_hosts: ['a:10.0.0.1', 'b:10.0.0.2']"), web("extra_hosts: {a: !reset null}"), "extra_hosts: {b: 10.0.0.2}"},
		{"an env_file", web("env_file: a.env", "environment: [B=b]"), web("env_file: !reset []"), "environment: [B=b]"},
		{"an env_file that is absent", web("env_file: absent.env"), web("env_file: !override [a.env]"), "environment: [A=a]"},
		{"a label_file", web("label_file: a.env"), web("label_file: !reset null"), ""},
		{"no label by a label_file", web("labels: [A=own]"), web("label_file: a.env"), "labels: [A=own]"},
		{"environment, and not env_file", web("env_file: a.env", "environment: [B=b]"), web("environment: !override [C=c]"), "environment: [A=a, C=c]"},
		{"a variable, and not env_file's", web("env_file: a.env", "environment: [A=b]"), web("environment: {A: !reset null}"), "environment: [A=a]"},
		{"a service whose env_file is absent", web("env_file: absent.env"), "services: {web: !override {image: 'app:1'}}", ""},
		{"nothing by the tags of what it extends", web("dns: 10.0.0.1", "user: a"), web("extends: b") + "  b: {image: b, dns: !override 10.0.0.2, user: !reset null}", "dns: [10.0.0.1, 10.0.0.2]\n    user: a"},
		{"a null command that it inherits", web("command: a"), web("extends: b") + "  b: {image: b, command: null}", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := files{"a.yml": tc.base, "b.yml": tc.over, "a.env": "A=a"}
			wantWeb(t, f.mustLoad(t, Options{Files: []string{"a.yml", "b.yml"}, Stack: "shop", Strict: true}), tc.want)
		})
	}
}
