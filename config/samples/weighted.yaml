# yaml-language-server: $schema=../schema/stack.json
#
# Traefik sends the canary 10% of the requests, then half, and then a person decides.
apiVersion: stackop.swarm/v1alpha1
kind: Stack
metadata:
  name: api
spec:
  rollout:
    steps:
      - {weight: 10, soak: 2m}
      - {weight: 50, soak: 5m, pause: true}
    checks:
      - prometheus:
          url: http://prometheus:9090
          query: sum(rate(http_errors_total{service="api_api-canary"}[1m])) or vector(0)
          max: 0.1
  compose:
    services:
      api:
        image: registry.example/api:2
        networks: [proxy]
        deploy:
          replicas: 3
          labels:
            traefik.enable: "true"
            traefik.http.routers.api.rule: Host(`api.example.com`)
            traefik.http.routers.api.service: api
            traefik.http.services.api.loadbalancer.server.port: "8080"
            traefik.http.services.api.loadbalancer.server.weight: "100"
    networks:
      proxy: {external: true}
