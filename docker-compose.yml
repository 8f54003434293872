# See docs/deployment.md for the variables, and for running each service on its own machine.
name: facecue

x-common: &common
  build: .
  user: "${FACECUE_USER:-1000}"
  init: true
  stop_grace_period: 10s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-client: &client
  <<: *common
  environment:
    FACECUE_SERVER: "${FACECUE_SERVER:-@/connection/server}"
  depends_on:
    server: {condition: service_healthy}

services:
  server:
    <<: *common
    command:
      - serve
      - --listen=0.0.0.0:50000
      - --advertise=${FACECUE_HOST:-server}
      # For the health check and the containers beside it, which may not reach the published port.
      - --advertise=server
      - --connection-file=/connection/server
      - --http=0.0.0.0:8080
    # Docker's rules come before the host's firewall, so other machines are let in only on request.
    ports:
      - "${FACECUE_PUBLISH:-127.0.0.1}:50000:50000"
      - "${FACECUE_PUBLISH:-127.0.0.1}:${FACECUE_HTTP_PORT:-50080}:8080"
    volumes:
      - credentials:/credentials
      - connection:/connection
    healthcheck:
      test: [CMD, facecue, health, --server=@/connection/server]
      interval: 10s
      timeout: 10s
      start_period: 30s
    restart: unless-stopped

  # Works through the folder once. It outlasts a lost server by itself, and an unreadable file would
  # fail again, so it is not restarted.
  client:
    <<: *client
    entrypoint: [sh, -c, 'exec facecue "$$@" > /output/faces.jsonl', sh]
    command: [detect, /input, --format=jsonl, --out=/output/annotated]
    volumes:
      - connection:/connection:ro
      - ${FACECUE_INPUT:-./input}:/input:ro
      - ${FACECUE_OUTPUT:-output}:/output
    restart: "no"

  camera:
    <<: *client
    profiles: [camera]
    command: [detect, "${FACECUE_CAMERA:-/dev/video0}", --events, --format=jsonl]
    devices: ["${FACECUE_DEVICE:-/dev/video0}"]
    group_add: ["${FACECUE_VIDEO_GROUP:-44}"]
    volumes:
      - connection:/connection:ro
    restart: unless-stopped

  # Its folder holds watch.toml, any files of secrets, and the events. See docs/watch.md.
  watch:
    <<: *client
    profiles: [watch]
    command: [watch, /watch/watch.toml]
    volumes:
      - connection:/connection:ro
      - ${FACECUE_WATCH:-./watch}:/watch
    restart: unless-stopped

volumes:
  # The private key stays with the server: clients see only the connection string.
  credentials:
  connection:
  output:
