package bundle

import (
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/swarm/spec"
)

// Each case is what a public report against another tool asked for.
func TestPublicReports(t *testing.T) {
	t.Run("moby/moby#29133: a variable that is only in .env", func(t *testing.T) {
		f := files{"compose.yml": "services: {web: {image: 'app:${TAG}'}}", ".env": "TAG=2"}
		b, err := f.load(t, Options{})
		wantFault(t, err, "TAG", "--env-file .env")
		wantWords(t, strings.Join(b.Warnings, "\n"), "TAG", "--env-file .env")
		want(t, containerOf(f.mustLoad(t, Options{EnvFiles: []string{".env"}})).Image, "app:2")
	})
	t.Run("Dokploy/dokploy#5110: quotes in an env_file", func(t *testing.T) {
		b := files{"compose.yml": web("env_file: web.env"), "web.env": `MODE="fast"`}.mustLoad(t, Options{})
		want(t, containerOf(b).Env, []string{`MODE="fast"`})
		wantWords(t, strings.Join(b.Warnings, "\n"), "web.env: line 1", "quotes", "MODE")
	})
	t.Run("moby/moby#30629: a dollar in a command", func(t *testing.T) {
		_, err := files{"compose.yml": web(`command: [grep, 'end$\|x']`)}.load(t, Options{})
		wantFault(t, err, "line 4", "services.web.command[1]", "$$")
	})
	t.Run("docker/compose#9424: a top-level name", func(t *testing.T) {
		b := files{"c.yml": web() + "name: shop"}.mustLoad(t, Options{Files: []string{"c.yml"}, Strict: true})
		want(t, b.Stack.Services[0].Spec.Name, "shop_web")
	})
	t.Run("docker/cli#1073: a quoted published port", func(t *testing.T) {
		quoted := files{"compose.yml": web(`ports: [{target: 80, published: "8081"}]`)}.mustLoad(t, Options{Strict: true})
		plain := files{"compose.yml": web(`ports: [{target: 80, published: 8081}]`)}.mustLoad(t, Options{})
		want(t, hashes(quoted.Stack), hashes(plain.Stack))
	})
	t.Run("docker/compose#7772: long depends_on", func(t *testing.T) {
		b := files{"compose.yml": web("depends_on: {db: {condition: service_healthy}}") + "  db: {image: db}"}.mustLoad(t, Options{Strict: true})
		want(t, b.Stack.Service("web").DependsOn, []string{"db"})
	})
	t.Run("portainer/portainer#5660: two merge keys", func(t *testing.T) {
		b := files{"compose.yml": "x-a: &a {user: u}\nx-b: &b {hostname: h}\n" + web("<<: *a", "<<: *b")}.mustLoad(t, Options{Strict: true})
		want(t, containerOf(b).User+containerOf(b).Hostname, "uh")
	})
	t.Run("moby/moby#32299: a port on localhost", func(t *testing.T) {
		f := files{"compose.yml": web(`ports: ["127.0.0.1:6379:6379"]`)}
		b := f.mustLoad(t, Options{})
		wantWords(t, strings.Join(b.Warnings, "\n"), "compose.yml: line 4", "will be public")
		wantWords(t, strings.Join(stored(t, b).Warnings, "\n"), "services.web.ports[0]", "will be public")
		_, err := f.load(t, Options{Strict: true})
		wantFault(t, err, "--strict", "will be public")
	})
	t.Run("moby/moby#31101: extends", func(t *testing.T) {
		b := files{
			"compose.yml":    "services: {web: {extends: {file: lib/common.yml, service: app}}}",
			"lib/common.yml": "services: {app: {image: 'app:7', env_file: app.env}}",
			"lib/app.env":    "A=1",
		}.mustLoad(t, Options{Strict: true})
		want(t, containerOf(b).Image+" "+containerOf(b).Env[0], "app:7 A=1")
	})
}

func hashes(stack *spec.Stack) map[string]string {
	byName := map[string]string{}
	for _, service := range stack.Services {
		byName[service.Name], _ = spec.Hashes(service.Spec)
	}
	return byName
}

// The second file is the first in the form that `docker compose config` prints.
func TestTheOutputOfDockerComposeConfig(t *testing.T) {
	short := files{"compose.yml": web(
		`ports: ["8080:80"]`, `volumes: ["data:/data", "/srv:/srv:ro"]`, "depends_on: [db]", "secrets: [token]",
		"extra_hosts: ['a:10.0.0.1']", "deploy: {resources: {limits: {cpus: '0.5', memory: 50M}}}",
	) + "  db: {image: db}\nvolumes: {data: }\nsecrets: {token: {file: token}}", "token": "t"}
	long := files{"token": "t", "compose.yml": `name: shop
services:
  db:
    command: null
    entrypoint: null
    image: db
    networks:
      default: null
  web:
    depends_on:
      db:
        condition: service_started
        required: true
    deploy:
      resources:
        limits:
          cpus: 0.5
          memory: "52428800"
      placement: {}
    extra_hosts:
      - a=10.0.0.1
    image: app:1
    networks:
      default: null
    ports:
      - mode: ingress
        target: 80
        published: "8080"
        protocol: tcp
    secrets:
      - source: token
        target: /run/secrets/token
    volumes:
      - type: volume
        source: data
        target: /data
        volume: {}
      - type: bind
        source: /srv
        target: /srv
        read_only: true
        bind:
          create_host_path: true
networks:
  default:
    name: shop_default
    ipam: {}
volumes:
  data:
    name: shop_data
secrets:
  token:
    name: shop_token
    file: token
`}
	options := Options{Salt: salt("s")}
	want(t, hashes(long.mustLoad(t, options).Stack), hashes(short.mustLoad(t, options).Stack))
}
