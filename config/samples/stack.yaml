# yaml-language-server: $schema=../schema/stack.json
#
#   docker config create shop-v1 config/samples/stack.yaml
apiVersion: stackop.swarm/v1alpha1
kind: Stack
metadata:
  name: shop
spec:
  variables: {TAG: "1.4"}
  rollout: {soak: 1m}
  compose:
    services:
      db:
        # A writable volume means that it never gets a canary.
        image: postgres:17
        environment: {POSTGRES_HOST_AUTH_METHOD: trust}
        volumes: [data:/var/lib/postgresql/data]
      migrate:
        # A one-shot: it runs when its spec changes, and must succeed before web does.
        image: registry.example/shop:${TAG}
        command: [migrate]
        depends_on: [db]
        deploy:
          restart_policy: {condition: none}
      web:
        image: registry.example/shop:${TAG}
        depends_on: [migrate]
        ports: ["80:8080"]
        deploy: {replicas: 4}
        x-stackop:
          rollout:
            checks:
              - http: {port: 8080, path: /healthz}
    volumes:
      data: {}
