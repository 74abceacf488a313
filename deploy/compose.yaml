# Three members and three brokers on one host. To outlive the loss of a machine, a cluster needs
# three hosts, each with a member and a broker.
# Set TOCSIN_CLUSTER_SECRET and TOCSIN_ADMIN_TOKEN, then: docker compose up --build

x-member: &member
  build: ..
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  environment:
    TOCSIN_CLUSTER: nats://broker-0,nats://broker-1,nats://broker-2
    TOCSIN_CLUSTER_SECRET: ${TOCSIN_CLUSTER_SECRET:?make one with openssl rand -hex 32}
    TOCSIN_ADMIN_TOKEN: ${TOCSIN_ADMIN_TOKEN:?make one with openssl rand -hex 32}

x-broker: &broker
  image: nats:2.11
  restart: unless-stopped

services:
  member-0:
    <<: *member
    command: serve --advertise http://member-0:8470
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["member-0:/var/lib/tocsin"]
  member-1:
    <<: *member
    command: serve --advertise http://member-1:8470
    ports: ["127.0.0.1:8471:8470"]
    volumes: ["member-1:/var/lib/tocsin"]
  member-2:
    <<: *member
    command: serve --advertise http://member-2:8470
    ports: ["127.0.0.1:8472:8470"]
    volumes: ["member-2:/var/lib/tocsin"]
  broker-0:
    <<: *broker
    command: --config /etc/broker.conf --name broker-0
    volumes: ["broker-0:/data", "./broker.conf:/etc/broker.conf:ro"]
  broker-1:
    <<: *broker
    command: --config /etc/broker.conf --name broker-1
    volumes: ["broker-1:/data", "./broker.conf:/etc/broker.conf:ro"]
  broker-2:
    <<: *broker
    command: --config /etc/broker.conf --name broker-2
    volumes: ["broker-2:/data", "./broker.conf:/etc/broker.conf:ro"]

volumes: {member-0: , member-1: , member-2: , broker-0: , broker-1: , broker-2: }
