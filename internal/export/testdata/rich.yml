# Every setting that `docker stack deploy` passes on. PROBE and OUTSIDE come from the test.
services:
  web:
    image: ${PROBE}
    entrypoint: [/probe]
    command: ["$$HOME", "", "no", "1:30", "two\nlines"]
    environment: {B: "yes", A: "", PRICE: "$$5 #1", "K$": "0777", UNSET: null, GREETING: " héllo "}
    labels: {team: "a: b"}
    hostname: "web-{{.Task.Slot}}"
    extra_hosts: ["queue:10.0.0.9", "db:fd00::2"]
    dns: [10.0.0.53, 1.1.1.1]
    dns_search: example
    working_dir: /
    user: "0:0"
    init: false
    tty: true
    stdin_open: true
    read_only: true
    stop_signal: SIGUSR1
    stop_grace_period: 1m1.5s
    sysctls: {net.core.somaxconn: 1024}
    cap_add: [net_bind_service, CHOWN]
    cap_drop: [ALL]
    ulimits: {core: 0, nproc: 500, nofile: {soft: 1024, hard: 2048}}
    healthcheck: {test: [CMD, /probe, get, "http://localhost:8080/healthz"], interval: 1s, timeout: 20s, retries: 30, start_period: 1m}
    logging: {driver: json-file, options: {max-size: 1m}}
    ports: [{target: 8080, published: 8081, mode: host}, "8080:8080/udp", "9000"]
    networks:
      front: {aliases: [www, web, shop]}
      default:
      outside:
    volumes:
      - {type: tmpfs, target: /tmp, tmpfs: {size: 1048576}}
      - data:/data:nocopy
      - memory:/memory
      - theirs:/theirs:ro
      - /anonymous
      - /etc/hostname:/name:ro,rprivate
    configs: [site, {source: extra, target: /etc/extra, uid: "7", gid: "8", mode: 0400}]
    secrets: [token]
    deploy:
      labels: {"traefik.http.routers.web.rule": "PathRegexp(`^/a$$`)"}
      update_config: {parallelism: 0, delay: 1s, monitor: 2s, max_failure_ratio: 0.1, failure_action: rollback}
      rollback_config: {order: start-first}
      restart_policy: {condition: on-failure, delay: 0s, max_attempts: 3, window: 1m}
      resources: {reservations: {cpus: "0.001", memory: 5M}}
      placement: {constraints: ["node.role == manager", node.platform.os==linux], preferences: [{spread: node.labels.zone}], max_replicas_per_node: 1}
  bare:
    image: ${PROBE}
  agent:
    image: ${PROBE}
    healthcheck: {disable: true}
    restart: always
    networks: [host]
    deploy: {mode: global, endpoint_mode: dnsrr, resources: {limits: {}}}
  once:
    image: ${PROBE}
    environment: {MODE: job}
    deploy: {restart_policy: {condition: none}}
  idle:
    image: ${PROBE}
    credential_spec: {config: site}
    deploy:
      replicas: 0
      resources:
        limits: {cpus: "1.5", memory: 1G, pids: 50}
        reservations: {generic_resources: [{discrete_resource_spec: {kind: gpu, value: 2}}]}
  migrate:
    image: ${PROBE}
    environment: {MODE: job}
    deploy: {mode: replicated-job}
networks:
  front: {attachable: true, labels: {tier: front}}
  outside: {external: true, name: "${OUTSIDE}"}
  host: {external: true}
volumes:
  data: {labels: {backup: daily}}
  memory: {name: in-memory, driver: local, driver_opts: {type: tmpfs, device: tmpfs}}
  theirs: {external: true}
configs:
  site: {file: ./rich.yml}
  extra: {file: ./rich.yml}
secrets:
  token: {file: ./rich.yml}
