# Written by `countersign team init`.
name: countersign

x-service: &service
  image: ${COUNTERSIGN_IMAGE:-countersign}
  pull_policy: never # the image is one that you have built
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
    command: [serve, authority, --json, --invitation=/run/secrets/authority.invite]
    ports: ["7420:7420"]
    networks: {approvers: {}, agents: {aliases: ["authority.example.com"]}, observation: {aliases: ["authority.example.com"]}}
    volumes: ["authority:/var/lib/countersign"]
    secrets: [authority.invite]

  gateway:
    <<: *service
    command: [serve, gateway, --json, --invitation=/run/secrets/gateway.invite, --credential=/run/secrets/write-credential, --separation=container]
    networks: {agents: {aliases: ["gateway"]}, observation: {}, write: {}}
    volumes: ["gateway:/var/lib/countersign"]
    secrets: [gateway.invite, write-credential]

  probe:
    <<: *service
    command: [serve, probe, --json, --invitation=/run/secrets/probe.invite, --credential=/run/secrets/read-credential, --separation=container]
    networks: {observation: {aliases: ["probe"]}, read: {}}
    volumes: ["probe:/var/lib/countersign"]
    secrets: [probe.invite, read-credential]

  # Stands for your agent, which has no credential and no way out but the gateway.
  agent:
    <<: *service
    restart: "no"
    command: [team, join, /run/secrets/agent.invite]
    networks: [agents]
    volumes: ["agent:/var/lib/countersign"]
    secrets: [agent.invite]

networks:
  agents: {internal: true}
  observation: {internal: true}
  approvers: {} # carries the published port
  write: {} # the gateway's way to the target
  read: {} # the probe's

volumes: {authority: {}, gateway: {}, probe: {}, agent: {}}

secrets:
  authority.invite: {file: authority.invite}
  gateway.invite: {file: gateway.invite}
  write-credential: {file: write-credential}
  probe.invite: {file: probe.invite}
  read-credential: {file: read-credential}
  agent.invite: {file: agent.invite}
