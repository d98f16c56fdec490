name: countersign

x-service: &service
  build: {context: ../.., dockerfile: examples/deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 130s # a service takes up to two minutes to finish a write

services:
  authority:
    <<: *service
    command: [serve, authority, --json, "--listen=:7420", "--url=https://authority:7420",
      --tls-cert=/run/secrets/authority.crt, --tls-key=/run/secrets/authority.key]
    ports: ["127.0.0.1:7420:7420"]
    networks: [approvers, agents, observation]
    volumes: ["authority:/var/lib/countersign"]
    secrets: [authority.crt, authority.key]

  gateway:
    <<: *service
    command: [serve, gateway, --json, "--listen=:7421", "--url=https://gateway:7421", --separation=container,
      --tls-cert=/run/secrets/gateway.crt, --tls-key=/run/secrets/gateway.key]
    networks: [agents, observation, write]
    volumes: ["gateway:/var/lib/countersign"]
    secrets: [ca.crt, gateway.crt, gateway.key, {source: write-token, target: token}]

  probe:
    <<: *service
    command: [serve, probe, --json, "--listen=:7422", "--url=https://probe:7422", --separation=container,
      --tls-cert=/run/secrets/probe.crt, --tls-key=/run/secrets/probe.key]
    networks: [observation, read]
    volumes: ["probe:/var/lib/countersign"]
    secrets: [ca.crt, probe.crt, probe.key, {source: read-token, target: token}]

  # Stands for your agent, which has no credential and no way out but the gateway.
  agent:
    <<: *service
    profiles: [by-hand]
    restart: "no"
    command: [doctor]
    networks: [agents]
    volumes: ["agent:/var/lib/countersign"]
    secrets: [ca.crt]

networks:
  agents: {internal: true}
  observation: {internal: true}
  approvers: {} # carries the published port
  write: {} # the gateway's way to the target
  read: {} # the probe's

volumes: {authority: {}, gateway: {}, probe: {}, agent: {}}

secrets:
  write-token: {file: secrets/write-token}
  read-token: {file: secrets/read-token}
  ca.crt: {file: secrets/ca.crt}
  authority.crt: {file: secrets/authority.crt}
  authority.key: {file: secrets/authority.key}
  gateway.crt: {file: secrets/gateway.crt}
  gateway.key: {file: secrets/gateway.key}
  probe.crt: {file: secrets/probe.crt}
  probe.key: {file: secrets/probe.key}
