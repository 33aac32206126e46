# yaml-language-server: $schema=../schema/compose.json
#
# A bare Compose file. `docker stack deploy` still takes it, and so do these:
#
#   stackop apply -c config/samples/compose.yaml site
#   docker config create -l stackop.stack=site site-v1 config/samples/compose.yaml
x-stackop:
  rollout: {soak: 20s, promote: Manual}

services:
  web:
    image: nginx:1.27
    ports: ["8080:80"]
    deploy: {replicas: 2}
