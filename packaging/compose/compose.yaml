# A cluster of three on one machine. docs/guides/install.md says how to build the image and make the two secrets.
name: leveret

x-node: &node
  image: ${LEVERET_IMAGE:-leveret:0.1.0}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 1g # which the broker takes as its own limit
  stop_grace_period: 1m
  secrets: [cluster-secret, admin-password]
  environment:
    LEVERET_PEERS: n0=n0:7888,n1=n1:7888,n2=n2:7888
    LEVERET_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret
    LEVERET_ADMIN_USER: admin
    LEVERET_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
    # These sign in the health check, and commands such as `docker compose exec n0 leveret status`.
    LEVERET_URL: http://127.0.0.1:15672
    LEVERET_USER: admin
    LEVERET_PASSWORD_FILE: /run/secrets/admin-password
  healthcheck:
    # The image has no HTTP client for /readyz. This fails while the node has no leader, or an alarm blocks publishing.
    test: [CMD, leveret, status]
    interval: 10s
    timeout: 10s
    start_period: 1m

# No node depends on another: the cluster is founded only once all three run.
services:
  n0:
    <<: *node
    command: [serve, --node=n0]
    volumes: ["n0:/var/lib/leveret"]
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:8888:8888", "127.0.0.1:15672:15672"]
  n1:
    <<: *node
    command: [serve, --node=n1]
    volumes: ["n1:/var/lib/leveret"]
    ports: ["127.0.0.1:5682:5672", "127.0.0.1:8898:8888", "127.0.0.1:15682:15672"]
  n2:
    <<: *node
    command: [serve, --node=n2]
    volumes: ["n2:/var/lib/leveret"]
    ports: ["127.0.0.1:5692:5672", "127.0.0.1:8908:8888", "127.0.0.1:15692:15672"]

volumes:
  n0: {}
  n1: {}
  n2: {}

secrets:
  cluster-secret:
    file: secrets/cluster-secret
  admin-password:
    file: secrets/admin-password
