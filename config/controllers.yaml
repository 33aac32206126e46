# The controllers as a stack, for those who deploy everything from files.
# `stackop install` does the same, builds the image, and also sets up the key
# that `apply --with-registry-auth` needs. Use one or the other.
#
#   STACKOP_IMAGE=registry.example/stackop:1 docker stack deploy -c config/controllers.yaml stackop
#
# The image holds a static stackop binary at /stackop, as its entrypoint.
version: "3.8"

services:
  controller:
    image: ${STACKOP_IMAGE:?set it to the image of the controllers}
    command: [controller]
    environment:
      STACKOP_IMAGE: ${STACKOP_IMAGE}
      STACKOP_NODE: "{{.Node.Hostname}}"
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
    # For private registries and for notifications:
    # secrets:
    #   - {source: my-docker-config, target: registry-auth}
    #   - {source: my-webhook-url, target: webhook}
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, /stackop, controller, --probe]
      interval: 5s
      timeout: 10s
      retries: 6
      start_period: 1m
    deploy:
      mode: global # one on each manager
      labels:
        stackop.role: controller
      placement:
        constraints: [node.role==manager]
      restart_policy: {condition: any, delay: 2s}
      update_config: {parallelism: 1, order: stop-first, failure_action: rollback}

# secrets:
#   my-docker-config: {external: true}
#   my-webhook-url: {external: true}
