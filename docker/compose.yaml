# Neo4j with the gdx procedures, and a job that runs at the start and then every day. See docs/deploy.md.
name: graphdb-ext

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 1m
  logging:
    driver: local

services:
  neo4j:
    <<: *confined
    build: { context: .., dockerfile: docker/Dockerfile, target: neo4j }
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD in docker/.env, to 8 or more characters without a slash}
      NEO4J_server_memory_heap_max__size: ${HEAP:-2g}
      NEO4J_server_memory_pagecache_size: ${PAGE_CACHE:-1g}
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - data:/data
      - logs:/logs
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"]
      interval: 10s
      start_period: 2m

  job:
    <<: *confined
    build: { context: .., dockerfile: docker/Dockerfile, target: job }
    entrypoint: [scheduled-enrichment]
    command: [--daily, "${RUN_AT:-02:30}", --report, /reports/report.html, /job.toml]
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?Set NEO4J_PASSWORD in docker/.env, to 8 or more characters without a slash}
    volumes:
      - type: bind
        source: ${JOB_FILE:-../scripts/scheduled-enrichment.toml}
        target: /job.toml
        read_only: true
        bind: { create_host_path: false }
      - cache:/cache
      - reports:/reports
    read_only: true
    tmpfs: [/tmp]
    init: true
    depends_on:
      neo4j: { condition: service_healthy }
    healthcheck:
      test: [CMD, graphdb-ext, status, --max-age, 26h]
      interval: 5m
      timeout: 1m
      start_period: 1h

volumes:
  data:
  logs:
  cache:
  reports:
