# Every field that reaches Swarm, in the forms that the stock CLI takes.
services:
  app:
    image: docker.io/library/app:${TAG}
    entrypoint: /bin/sh -c
    command: ['echo "$$A"']
    env_file: app.env
    environment: {B: 1.10, C: 0755, D: 2024-01-02, E: "", UNSET: }
    labels: [plain, team=a=b]
    sysctls: {net.core.somaxconn: 1024}
    user: "1:2"
    working_dir: /srv
    hostname: "{{.Node.Hostname}}"
    init: false
    tty: true
    stdin_open: true
    read_only: true
    isolation: default
    stop_signal: SIGUSR1
    stop_grace_period: 1m30s
    oom_score_adj: 5
    cap_add: [net_admin, CAP_CHOWN]
    cap_drop: [ALL]
    ulimits: {nproc: 100, memlock: -1, nofile: {soft: 1, hard: 2}}
    healthcheck: {test: exit 0, interval: 1s, timeout: 2s, retries: 3, start_period: 4s, start_interval: 5s}
    logging: {driver: json-file, options: {max-file: 3, tag: }}
    dns: 10.0.0.1
    dns_search: [b.example, a.example]
    extra_hosts: {b: 10.0.0.2, a-1: 10.0.0.3, a: "[::1]"}
    ports:
      - 7000
      - 7098-7101:98-101/udp
      - 7110-7111:80
      - 127.0.0.1:7120:80
      - {target: 81, published: 7130, mode: host}
    networks:
      own: {aliases: [z, y], driver_opts: {com.example.k: 1}}
      outside:
    volumes:
      - /anonymous
      - ./relative:/relative:ro,rslave
      - data:/data:nocopy
      - {type: volume, source: named, target: /named, volume: {subpath: part}}
      - {type: tmpfs, target: /tmp, tmpfs: {size: 1024}}
    configs:
      - outside
      - {source: page, target: /page, uid: "1", gid: "2", mode: 0440}
    secrets: [token, outside]
    deploy:
      replicas: 2
      labels: {traefik.port: 80}
      update_config: {parallelism: 0, delay: 1s, monitor: 2s, failure_action: rollback, max_failure_ratio: 0.3, order: start-first}
      rollback_config: {}
      restart_policy: {condition: any, delay: 1s, max_attempts: 2, window: 3s}
      resources:
        limits: {cpus: "0.5", memory: 1.5g, pids: 9}
        reservations:
          cpus: "0.25"
          memory: 8M
          generic_resources: [{discrete_resource_spec: {kind: gpu, value: 1}}]
      placement:
        constraints: [node.role == worker, node.labels.zone!=a]
        preferences: [{spread: node.labels.zone}]
        max_replicas_per_node: 1
  agent:
    image: agent@sha256:0000000000000000000000000000000000000000000000000000000000000000
    restart: on-failure:3
    healthcheck: {disable: true}
    credential_spec: {registry: account}
    deploy: {mode: global, endpoint_mode: dnsrr}
  job:
    image: job
    deploy: {mode: replicated-job, replicas: 2}
networks:
  own: {attachable: true, internal: true, labels: [a=1], driver_opts: {encrypted: ""}}
  outside: {external: true}
volumes:
  data: {driver: local, driver_opts: {type: tmpfs, size: 1}, labels: {a: b}}
  named: {external: true, name: theirs}
configs:
  page: {file: page.txt, template_driver: golang, labels: [a=1]}
  outside: {external: true}
secrets:
  token: {file: token.txt}
  outside: {external: {name: outside}}
