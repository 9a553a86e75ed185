openapi: 3.1.0
info:
  title: berth
  version: 0.1.0
  description: |
    Sandboxes for AI agents. docs/api.md is the guided tour, and docs/limits.md lists the limits.

    Every route but `/healthz` and `signIn` needs `Authorization: Bearer TOKEN`, or a browser's
    session. Errors are RFC 9457 problem documents. A request with an unknown field or query
    parameter is refused; replies may gain fields.

    A member's token reaches only what that member owns. With the header `Berth-Owner: NAME`, the
    operator's call is about that member's things, and is not bound by the member's ceilings.

    Paths in a query are percent-encoded bytes, with `+` as a space. A relative path starts at the
    sandbox's working directory. File calls run as the sandbox's user, or as `user`.
servers:
  - url: http://127.0.0.1:7411
security:
  - token: []
  - session: []

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the broker is serving
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {const: ok}

  /v1/status:
    get:
      operationId: status
      summary: The broker's version and defaults
      responses:
        "200":
          description: The broker.
          content:
            application/json:
              schema:
                type: object
                required: [version, pid, defaultProvider, defaultImage, sandboxes, running, owner]
                properties:
                  owner: {type: string, description: "A member's name, or `operator`."}
                  version: {type: string}
                  pid: {type: integer}
                  defaultProvider: {type: string}
                  defaultImage: {type: string}
                  sandboxes: {type: integer}
                  running: {type: integer}
        default: {$ref: "#/components/responses/Problem"}

  /v1/session:
    post:
      operationId: signIn
      summary: Sign a browser in, for seven days
      description: The request's `Origin` must be the console's. See console.md.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give one of these.
              properties:
                token: {type: string}
                ticket: {type: string}
      responses:
        "201":
          description: The session. Its cookie is set.
          content:
            application/json:
              schema:
                type: object
                required: [owner, csrfToken, expiresAt]
                properties:
                  owner: {type: string}
                  csrfToken: {type: string}
                  expiresAt: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: signOut
      summary: End this session, and its open calls
      responses:
        "204": {description: Ended.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/session/tickets:
    post:
      operationId: issueTicket
      summary: A ticket that signs a browser in as the caller, once, within five minutes
      description: It takes a token; a session cannot begin another.
      responses:
        "201":
          description: The ticket. Open `/console/#/sign-in/TICKET`.
          content:
            application/json:
              schema:
                type: object
                required: [ticket, expiresAt]
                properties:
                  ticket: {type: string}
                  expiresAt: {type: string, format: date-time}
                  brokerUrl: {type: string, description: "`console_url`, or the port that a private broker has opened."}
        default: {$ref: "#/components/responses/Problem"}

  /v1/providers:
    get:
      operationId: listProviders
      summary: The allowed providers, and what each can do on this host
      responses:
        "200":
          description: The providers.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Provider"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/settings:
    get:
      operationId: getSettings
      summary: The settings that a new sandbox gets where it gives none
      parameters:
        - name: onlyChosen
          in: query
          description: Leave out berth's defaults, so that the reply can be changed and put back.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Settings"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: setSettings
      summary: Replace them. One that is left out goes back to berth's default
      description: Sandboxes that exist keep theirs.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Settings"}
      responses:
        "200": {$ref: "#/components/responses/Settings"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/events:
    get:
      operationId: events
      summary: What happens to sandboxes, as server-sent events
      description: |
        The `data` of each is an Event. A message with only an `id` says how far the stream has
        got. The stream ends when the broker stops; resume it with the last id.
      parameters:
        - name: after
          in: query
          description: An event's id, or 0 for all that are kept. Default is now, or 0 without `follow`.
          schema: {type: integer, minimum: 0}
        - {name: Last-Event-ID, in: header, description: Overrides `after`., schema: {type: integer}}
        - {name: follow, in: query, description: Whether to wait for more., schema: {type: boolean, default: true}}
        - {name: sandbox, in: query, description: Only those of this sandbox., schema: {type: string}}
        - $ref: "#/components/parameters/allOwners"
      responses:
        "200":
          description: The stream.
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: metrics
      summary: Counts and timings, for Prometheus
      responses:
        "200":
          description: Its text format. docs/configuration.md lists the series.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/e2b:
    post:
      operationId: openE2b
      summary: Get ready for the E2B SDKs, whose own routes docs/e2b.md describes
      responses:
        "200":
          description: What `berth e2b env` needs.
          content:
            application/json:
              schema:
                type: object
                required: [notes]
                properties:
                  url: {type: string, description: The port that a private broker has opened.}
                  notes: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

  /mcp:
    post:
      operationId: mcp
      summary: The Model Context Protocol, as docs/mcp.md describes it
      parameters:
        - {name: sandbox, in: query, description: To get or create., schema: {type: string, default: mcp}}
        - {name: image, in: query, schema: {type: string}}
        - {name: workspace, in: query, schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {description: A JSON-RPC message.}}}
      responses:
        "200":
          description: The reply.
          content:
            application/json: {schema: {description: A JSON-RPC message.}}
            text/event-stream: {schema: {description: "Empty, for a call that was cancelled."}}
        "202": {description: It was a notification.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/providers/{provider}/setup:
    post:
      operationId: setUpProvider
      summary: Fetch what a provider needs before its first machine
      description: For the operator. For `vm` it gets a kernel and tries KVM, which takes some seconds.
      parameters:
        - {name: provider, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Findings"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/doctor:
    post:
      operationId: doctor
      summary: Try each step of making a sandbox on the broker's host
      parameters:
        - $ref: "#/components/parameters/provider"
      responses:
        "200": {$ref: "#/components/responses/Findings"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/store:
    get:
      operationId: getStore
      summary: Say where the packs are, and whether the broker can use them
      description: For the operator. See storage.md.
      responses:
        "200": {$ref: "#/components/responses/Store"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/store/move:
    post:
      operationId: moveStore
      summary: Move the packs to S3, or back
      description: >-
        For the operator. It answers when the move is over, and goes on if the client goes away.
        Repeat it to finish a move that was cut short.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [to]
              properties:
                to: {enum: [local, s3]}
      responses:
        "200": {$ref: "#/components/responses/Store"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/store/claim:
    post:
      operationId: claimStore
      summary: Use a store that is not as this broker left it
      description: For the operator. Versions that only another broker knows of are lost.
      responses:
        "200": {$ref: "#/components/responses/Store"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/backup:
    get:
      operationId: backUp
      summary: Download the broker's database, packs and keys, as of one moment
      description: For the operator. storage-format.md gives the bytes.
      responses:
        "200":
          description: The backup. After a failure partway, an entry says why, and it is cut short.
          content:
            application/vnd.berth.backup: {}
        default: {$ref: "#/components/responses/Problem"}

  /v1/check:
    post:
      operationId: check
      summary: Try the boundary from inside two sandboxes, and remove them
      description: For the operator. It takes some seconds, and ends early if the client goes away.
      parameters:
        - $ref: "#/components/parameters/provider"
        - name: image
          in: query
          description: The default is that of a new sandbox.
          schema: {type: string}
        - name: canary
          in: query
          description: For a hosted provider or a cluster, a listener of your own on the internet, as ADDRESS:PORT.
          schema: {type: string}
      responses:
        "200":
          description: One verdict for each check; see check.md.
          content:
            application/json:
              schema:
                type: object
                required: [provider, image, ok, checks, exposures]
                properties:
                  provider: {type: string}
                  image: {type: string}
                  ok: {type: boolean, description: Every verdict is `held` or `noted`.}
                  checks:
                    type: array
                    items:
                      type: object
                      required: [group, name, verdict, detail]
                      properties:
                        group: {enum: [identity, files, network, tools, limits]}
                        name: {type: string}
                        verdict: {enum: [held, failed, exposed, unproven, noted]}
                        detail: {type: string}
                  exposures:
                    type: array
                    items: {type: string}
                    description: What the provider says that its configuration exposes.
        default: {$ref: "#/components/responses/Problem"}

  /v1/run:
    get:
      operationId: run
      summary: Run one command in a sandbox that lasts as long as the WebSocket
      description: |
        The first message is the text `{"sandbox": SandboxRequest, "command": CommandRequest}`.
        The rest is the command stream (see `execStream`), which begins with
        `{"type": "sandbox", "sandbox": Sandbox}`. The sandbox is removed before the WebSocket
        is closed, or when the client goes away.

        With a `workspace` or an `agent`, its files are saved first, however the command ended, and
        the last message is `{"type": "saved", …Report}`. If a named workspace cannot be committed,
        that is `{"type": "unsaved", …Problem}`, and the sandbox is kept. With neither, nothing is
        stored.
      responses:
        "101": {description: A WebSocket.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes:
    post:
      operationId: createSandbox
      summary: Get or create a sandbox. Its machine starts on first use
      description: |
        If the name is taken, the reply is that sandbox, or `conflict` if it differs in a field
        that the request gives. A second writer of a workspace gets `workspace_in_use`.
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SandboxRequest"}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listSandboxes
      summary: List sandboxes by name
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - {name: label, in: query, description: Only those with this KEY=VALUE. May repeat., schema: {type: string}}
        - $ref: "#/components/parameters/allOwners"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeSandboxes
      summary: Remove every sandbox that has a label, each as `removeSandbox` would
      parameters:
        - name: label
          in: query
          required: true
          description: KEY=VALUE, or KEY for any value. If it repeats, a sandbox must have each.
          schema: {type: string}
        - {name: force, in: query, description: Remove them even if changes are lost., schema: {type: boolean}}
      responses:
        "200":
          description: One item for each. A failure does not stop the others.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [name, removed]
                      properties:
                        name: {type: string}
                        removed: {type: boolean}
                        commit: {$ref: "#/components/schemas/Report"}
                        error: {$ref: "#/components/schemas/Problem"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/usage:
    get:
      operationId: measureSandboxes
      summary: The CPU time and memory of the sandboxes that are running or paused. Starts nothing
      parameters:
        - name: id
          in: query
          description: Only the sandboxes that have these ids.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/allOwners"
      responses:
        "200":
          description: One item for each. What cannot be measured is left out.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Measurement"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getSandbox
      summary: Inspect a sandbox, and measure what it uses. Starts nothing
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeSandbox
      summary: Save a sandbox's lasting files, end its processes and delete the rest
      description: |
        Its private workspace, snapshots, history and attachments go with it. If its named workspace
        cannot be committed, the reply is that problem, and the sandbox is kept.
      parameters:
        - {name: force, in: query, description: Remove it even if its changes are lost., schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "204": {description: It is gone and had nothing to save.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/start:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: start
      summary: Start or wake the machine, as any call that needs it does
      description: Returns when a command can run. `wake` says what was done.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/stop:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: stop
      summary: End the commands, commit, give up the lease, and stop the machine
      description: |
        If the commit fails, the sandbox still stops, but keeps its files and its lease: `commit` has
        the error, and `lastStop.saved` is false.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/pause:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: pause
      summary: Freeze a running sandbox's processes
      description: The next command, file call, input or signal wakes it.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/keepalive:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: keepAlive
      summary: Start the idle time again
      description: It wakes nothing.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/snapshots:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: takeSnapshot
      summary: Commit the workspace, and keep the sandbox's files for forks
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      responses:
        "201":
          description: The snapshot, which is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Snapshot"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listSnapshots
      summary: List its snapshots, oldest first
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/snapshots/{id}:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    delete:
      operationId: removeSnapshot
      summary: Remove a snapshot. Its forks keep their files
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/fork:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: fork
      summary: Make sandboxes with this one's settings and files, all or none. Starts none
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give one of `names` and `count`.
              properties:
                names: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Name"}}
                count: {type: integer, minimum: 1, maximum: 1000}
                snapshot: {type: string, description: Its id. Default is the files as they are now.}
                labels: {type: object, additionalProperties: {type: string}, description: Added to the original's.}
      responses:
        "201":
          description: The forks, in order.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/checkpoint:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: checkpoint
      summary: Commit the workspace, and merge /memory and /skills
      description: |
        Returns once the version is durable. If nothing has changed, no version is made. After
        `quota_exceeded` or `no_space` the machine and its files are as they were. Where the
        provider's `savedState` is `snapshot`, the sandbox's own snapshot is then renewed.
      parameters:
        - {name: full, in: query, description: Read every file whatever the stat cache says., schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/exec:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: exec
      summary: Run a command and wait for it
      description: |
        Returns when the command's main process ends; what it left running goes on. If the client
        goes away first, the command and all it started are killed. Takes no Idempotency-Key.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/CommandRequest"
                - properties:
                    maxOutputBytes:
                      type: integer
                      default: 1048576
                      description: How much of each stream to keep, half from each end.
      responses:
        "200":
          description: The command ended, well or badly.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ExecResult"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: execStream
      summary: Run a command over a WebSocket, losing no output
      description: |
        The first message is a CommandRequest, as text. A client that stops reading slows the
        command down; one that goes away kills it. Then comes the command stream.

        From the client: binary messages, which are input; and the text messages
        `{"type": "eof"}`, `{"type": "resize", "rows": 24, "cols": 80}` and
        `{"type": "signal", "signal": "SIGINT"}`.

        From the broker: binary messages, whose first byte is 1 for standard output or 2 for
        standard error; and the text messages `{"type": "started", "id": "…", "wake"?: Wake}`,
        `{"type": "ack", "bytes": N}`, `{"type": "note", "text": "…"}`, before the start
        `{"type": "waiting", "for": "…"}` each second that a hook runs, and last `{"type": "exit", …Outcome}` or
        `{"type": "error", …Problem}`.

        `ack` counts all the input that has been dealt with so far. The broker stops reading while
        4 MiB are unacknowledged, so a client that stays under that is sure to get a signal through.
        A signal wakes a sandbox that is paused.
      responses:
        "101": {description: A WebSocket.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/commands:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: listRecentCommands
      summary: The newest 32 commands that a caller waited for, oldest first. Starts no machine
      description: They outlast a stop of the sandbox, but not a restart of the broker.
      responses:
        "200":
          description: The commands.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/RecentCommand"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: startProcess
      summary: Start a command in the background
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CommandRequest"}
      responses:
        "201": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listProcesses
      summary: List commands, oldest first. Starts no machine
      description: |
        Lists background commands, and awaited ones for as long as they or their children run.
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Process"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes/{id}:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    get:
      operationId: getProcess
      summary: Inspect a command
      responses:
        "200": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: killProcess
      summary: End a command and all that it started
      description: SIGTERM, then SIGKILL a second later. Returns when they are gone. The log stays.
      responses:
        "200": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes/{id}/output:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    get:
      operationId: readOutput
      summary: Read a command's log from a byte offset
      description: |
        Both streams share one log, and one offset. A character that is still being written is
        left for the next read.
      parameters:
        - $ref: "#/components/parameters/offset"
        - name: waitMs
          in: query
          description: How long to wait if there is nothing new and the command is running.
          schema: {type: integer, default: 0, maximum: 60000}
      responses:
        "200":
          description: Up to 512 KiB of output.
          content:
            application/json:
              schema:
                type: object
                required: [offset, nextOffset, missedBytes, chunks]
                properties:
                  offset: {type: integer, description: Where the first chunk begins.}
                  nextOffset: {type: integer}
                  missedBytes: {type: integer, description: Asked for but no longer in the log.}
                  chunks:
                    type: array
                    items:
                      type: object
                      required: [stream, text]
                      properties:
                        stream: {enum: [stdout, stderr]}
                        text: {type: string}
                        textBase64: {$ref: "#/components/schemas/ExactBytes"}
                  outcome:
                    $ref: "#/components/schemas/Outcome"
                    description: Present once the command has ended and all it wrote has been read.
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes/{id}/attach:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    get:
      operationId: attach
      summary: Follow a command over a WebSocket, from a byte offset
      description: |
        The command stream (see `execStream`), with no first message. The command does not wait for
        this client, and outlives it. A client that falls behind the log gets
        `{"type": "gap", "missedBytes": N}`; its offset is the sum of the output and gaps so far.
      parameters:
        - $ref: "#/components/parameters/offset"
      responses:
        "101": {description: A WebSocket.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes/{id}/input:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    post:
      operationId: writeInput
      summary: Send input to a command that has `openStdin` or a terminal
      parameters:
        - {name: close, in: query, description: End the input after this., schema: {type: boolean}}
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "204": {description: The command can read it.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes/{id}/signal:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    post:
      operationId: signal
      summary: Send a signal to a command's process group
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [signal]
              properties:
                signal: {type: string, examples: [SIGINT, hup, "9"]}
      responses:
        "204": {description: Sent.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/processes/{id}/resize:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/id"
    post:
      operationId: resize
      summary: Resize a command's terminal
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TerminalSize"}
      responses:
        "204": {description: Resized.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: readFile
      summary: Download a file
      parameters:
        - {name: Range, in: header, description: One range of bytes., schema: {type: string}}
      responses:
        "200":
          description: The file.
          headers:
            Berth-Mode: {schema: {$ref: "#/components/schemas/Mode"}}
          content:
            application/octet-stream: {}
        "206":
          description: The range.
          content:
            application/octet-stream: {}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: writeFile
      summary: Upload a file, making its parent folders
      description: |
        The file is replaced at once when the whole body has arrived, or not at all. Without
        `mode` it keeps its mode, and a new file gets 0644.
      parameters:
        - $ref: "#/components/parameters/mode"
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeFile
      summary: Remove a file, a link or a folder
      parameters:
        - {name: recursive, in: query, description: Also a folder that is not empty., schema: {type: boolean}}
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/stat:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: statFile
      summary: Describe a file
      parameters:
        - {name: follow, in: query, description: Describe what a link leads to., schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/list:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: listFiles
      summary: List a folder, in the byte order of its names
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/File"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/lines:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: readLines
      summary: Read a page of a text file
      description: A line is cut at 2,000 bytes. A file with a NUL in its first 8 KiB is refused.
      parameters:
        - {name: line, in: query, schema: {type: integer, minimum: 1, default: 1}}
        - $ref: "#/components/parameters/lineLimit"
      responses:
        "200": {$ref: "#/components/responses/Lines"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/edit:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    post:
      operationId: editFile
      summary: Replace exact text, or change nothing
      description: >-
        Fails with `conflict` if the text is not there, or is there more than once without
        `replaceAll`. Where the file has CRLF, LF in both texts stands for that.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [oldText, newText]
              properties:
                oldText: {$ref: "#/components/schemas/Bytes"}
                newText: {$ref: "#/components/schemas/Bytes"}
                replaceAll: {type: boolean, default: false}
      responses:
        "200":
          description: With the lines around the first change.
          content:
            application/json:
              schema:
                type: object
                required: [replacements, items]
                properties:
                  replacements: {type: integer}
                  items: {type: array, items: {$ref: "#/components/schemas/Line"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/glob:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/searchPath"
      - $ref: "#/components/parameters/user"
    get:
      operationId: globFiles
      summary: Find all but folders by name, in the order of their paths
      parameters:
        - name: pattern
          in: query
          required: true
          description: With `*`, `?`, `[a-z]`, `{a,b}` and `**`. With no slash, it matches at any depth. `!` first negates it.
          schema: {type: string}
        - $ref: "#/components/parameters/withIgnored"
        - $ref: "#/components/parameters/lineLimit"
      responses:
        "200": {$ref: "#/components/responses/Lines"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/grep:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/searchPath"
      - $ref: "#/components/parameters/user"
    get:
      operationId: grepFiles
      summary: Search the lines of text files
      description: A line is cut to 400 bytes around its match.
      parameters:
        - name: pattern
          in: query
          required: true
          description: A Perl-compatible regular expression.
          schema: {type: string}
        - {name: glob, in: query, description: Only files that match it., schema: {type: string}}
        - {name: ignoreCase, in: query, schema: {type: boolean, default: false}}
        - {name: onlyPaths, in: query, schema: {type: boolean, default: false}}
        - {name: context, in: query, schema: {type: integer, minimum: 0, maximum: 100, default: 0}}
        - $ref: "#/components/parameters/withIgnored"
        - $ref: "#/components/parameters/lineLimit"
      responses:
        "200": {$ref: "#/components/responses/Lines"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/mkdir:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    post:
      operationId: makeFolder
      summary: Make a folder and its parents, unless it is there
      parameters:
        - $ref: "#/components/parameters/mode"
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/move:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    post:
      operationId: moveFile
      summary: Move a file or folder, making the new parent folders
      description: Replaces a file or an empty folder. Works across /workspace, /work and /tmp.
      parameters:
        - {name: to, in: query, required: true, description: The new path., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/chmod:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    post:
      operationId: changeMode
      summary: Set a file's mode
      parameters:
        - {name: mode, in: query, required: true, schema: {$ref: "#/components/schemas/Mode"}}
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/files/archive:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: readFolder
      summary: Download a folder's contents as a tar
      description: If packing fails partway, the connection closes with the reply unfinished.
      responses:
        "200":
          description: The tar.
          content:
            application/x-tar: {}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: writeFolder
      summary: Unpack an uncompressed tar into a folder, making it if need be
      requestBody:
        content:
          application/x-tar: {}
      responses:
        "200": {$ref: "#/components/responses/File"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/history:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: appendMessage
      summary: Add a message to /history. Starts no machine
      description: The oldest messages leave /history when it is over its count or size.
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              properties:
                role: {$ref: "#/components/schemas/Name", default: user}
                text: {$ref: "#/components/schemas/Bytes"}
      responses:
        "201":
          description: It is durable, and a running sandbox has it.
          content:
            application/json:
              schema:
                type: object
                required: [number, path]
                properties:
                  number: {type: integer}
                  path: {type: string, examples: [/history/00000001-user.md]}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listMessages
      summary: List the files of /history, oldest first. Starts no machine
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/StoredFiles"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/attachments:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: listAttachments
      summary: List the files of /files. Starts no machine
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/StoredFiles"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/attachments/{file}:
    parameters:
      - $ref: "#/components/parameters/name"
      - {name: file, in: path, required: true, description: A file name in percent-encoded bytes., schema: {type: string}}
    put:
      operationId: putAttachment
      summary: Add a file to /files, or replace it. Starts no machine
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "201":
          description: It is durable, and a running sandbox has it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StoredFile"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeAttachment
      summary: Remove a file from /files. Starts no machine
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces:
    post:
      operationId: createWorkspace
      summary: Get or create an empty workspace, or fork one
      description: A fork copies no bytes. Forking to a name that is taken is `already_exists`.
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                from: {$ref: "#/components/schemas/WorkspaceName"}
                fromVersion: {type: integer, minimum: 1, description: Default is the head.}
      responses:
        "200": {$ref: "#/components/responses/Workspace"}
        "201": {$ref: "#/components/responses/Workspace"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listWorkspaces
      summary: List named workspaces by name
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - {name: all, in: query, description: Also those of sandboxes and agents., schema: {type: boolean}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Workspace"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}:
    parameters:
      - $ref: "#/components/parameters/workspace"
    get:
      operationId: getWorkspace
      summary: Inspect a workspace
      responses:
        "200": {$ref: "#/components/responses/Workspace"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeWorkspace
      summary: Delete a workspace that no sandbox uses, with all its versions
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/lease:
    parameters:
      - $ref: "#/components/parameters/workspace"
    delete:
      operationId: releaseLease
      summary: Take a named workspace away from its writer
      description: That sandbox keeps running. What it commits from now on becomes side versions.
      responses:
        "204": {description: Another sandbox may write now.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/archive:
    parameters:
      - $ref: "#/components/parameters/workspace"
    get:
      operationId: exportArchive
      summary: Download a version as a tar. Starts no machine
      description: If damage is found partway, the connection closes with the reply unfinished.
      parameters:
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: A pax tar, with exact times and holes.
          headers:
            Berth-Version: {schema: {type: integer}}
          content:
            application/x-tar: {}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: importArchive
      summary: Make an uncompressed tar the head, creating the workspace if need be
      description: |
        The reply is 200 if the head has these files already. Owners are not kept, and .berthignore
        is not applied.
      parameters:
        - $ref: "#/components/parameters/force"
      requestBody:
        content:
          application/x-tar: {}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "201": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/tree:
    parameters:
      - $ref: "#/components/parameters/workspace"
    get:
      operationId: exportWorkspace
      summary: Download a version as a stream of records, for `berth workspace export`
      description: See docs/storage-format.md. PUT takes other records; `archive` goes both ways.
      parameters:
        - $ref: "#/components/parameters/version"
      responses:
        "200":
          description: The stream. Damage found partway ends it with a failure record.
          headers:
            Berth-Version: {schema: {type: integer}}
          content:
            application/vnd.berth.tree: {}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: importWorkspace
      summary: Make a stream of objects the head, for `berth workspace import`
      description: Like `importArchive`. docs/storage-format.md describes the stream.
      parameters:
        - $ref: "#/components/parameters/force"
      requestBody:
        content:
          application/vnd.berth.scan: {}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "201": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/rollback:
    parameters:
      - $ref: "#/components/parameters/workspace"
    post:
      operationId: rollBack
      summary: Make a new head with the files of an earlier or side version
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [version]
              properties:
                version: {type: integer, minimum: 1}
                force: {$ref: "#/components/schemas/Force"}
      responses:
        "201": {$ref: "#/components/responses/Version"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/gc:
    parameters:
      - $ref: "#/components/parameters/workspace"
    post:
      operationId: collectGarbage
      summary: Remove old versions, and free the bytes that no version needs
      description: |
        A version goes only when it is beyond both the count and the age. The head, side versions
        and any that a sandbox holds stay. The defaults are the deployment's.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                keepVersions: {type: integer, minimum: 1}
                keepForMs: {type: integer, minimum: 0}
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                required: [removedVersions, freedBytes, storedBytes, finished]
                properties:
                  removedVersions: {type: integer}
                  freedBytes: {type: integer}
                  storedBytes: {type: integer, description: "What is left, with that of its forks."}
                  finished: {type: boolean, description: False if a running commit kept some garbage alive.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/verify:
    parameters:
      - $ref: "#/components/parameters/workspace"
    post:
      operationId: verifyWorkspace
      summary: Read every stored byte, and check that each version is whole
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema:
                type: object
                required: [ok, versions, packs, storedBytes, damagedPacks, damagedVersions]
                properties:
                  ok: {type: boolean}
                  versions: {type: integer}
                  packs: {type: integer}
                  storedBytes: {type: integer}
                  damagedPacks: {type: array, items: {type: string}, description: What is wrong with each.}
                  damagedVersions:
                    type: array
                    items:
                      type: object
                      required: [version, detail]
                      properties:
                        version: {type: integer}
                        detail: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/versions:
    parameters:
      - $ref: "#/components/parameters/workspace"
    get:
      operationId: listVersions
      summary: List versions, newest first
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Version"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/versions/{version}:
    parameters:
      - $ref: "#/components/parameters/workspace"
      - {name: version, in: path, required: true, schema: {type: integer, minimum: 1}}
    get:
      operationId: getVersion
      summary: Inspect a version
      responses:
        "200": {$ref: "#/components/responses/Version"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeVersion
      summary: Remove a version other than the head
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/files:
    parameters:
      - $ref: "#/components/parameters/workspace"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/version"
    get:
      operationId: readStoredFile
      summary: Download a file of any version. Starts no machine
      description: The path starts at the top of the workspace, and follows no link.
      responses:
        "200":
          description: The file. If damage is found partway, the reply is left unfinished.
          headers:
            Berth-Mode: {schema: {$ref: "#/components/schemas/Mode"}}
          content:
            application/octet-stream: {}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/files/list:
    parameters:
      - $ref: "#/components/parameters/workspace"
      - $ref: "#/components/parameters/version"
    get:
      operationId: listStoredFiles
      summary: List a folder of any version. Starts no machine
      parameters:
        - {name: path, in: query, description: Default is the top., schema: {type: string}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/StoredFiles"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/diff:
    parameters:
      - $ref: "#/components/parameters/workspace"
      - $ref: "#/components/parameters/from"
      - $ref: "#/components/parameters/to"
      - $ref: "#/components/parameters/fromWorkspace"
    get:
      operationId: listChanges
      summary: List the paths that differ between two versions
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/Changes"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workspaces/{workspace}/patch:
    parameters:
      - $ref: "#/components/parameters/workspace"
      - $ref: "#/components/parameters/from"
      - $ref: "#/components/parameters/to"
      - $ref: "#/components/parameters/fromWorkspace"
    get:
      operationId: readPatch
      summary: The difference between two versions, as unified text
      responses:
        "200": {$ref: "#/components/responses/Patch"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents:
    get:
      operationId: listAgents
      summary: List agents by name
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Agent"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}:
    parameters:
      - $ref: "#/components/parameters/agent"
    get:
      operationId: getAgent
      summary: Inspect an agent
      responses:
        "200": {$ref: "#/components/responses/Agent"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: configureAgent
      summary: Create an agent, or change the settings that the request gives
      description: A sandbox that names an unknown agent creates it too.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                memory: {$ref: "#/components/schemas/FolderSettings"}
                skills: {$ref: "#/components/schemas/FolderSettings"}
      responses:
        "200": {$ref: "#/components/responses/Agent"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeAgent
      summary: Delete an agent that has no sandbox, with its profile, secrets, memory and skills
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/changes:
    parameters:
      - $ref: "#/components/parameters/agent"
    get:
      operationId: listPendingChanges
      summary: List the changes that wait for review, oldest first
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/PendingChange"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/changes/{id}/diff:
    parameters:
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/id"
    get:
      operationId: listPendingPaths
      summary: List the paths that a change touches
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/Changes"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/changes/{id}/patch:
    parameters:
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/id"
    get:
      operationId: readPendingPatch
      summary: A change as unified text
      responses:
        "200": {$ref: "#/components/responses/Patch"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/changes/{id}/approve:
    parameters:
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/id"
    post:
      operationId: approveChange
      summary: Merge a change into the agent's folder
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/changes/{id}/reject:
    parameters:
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/id"
    post:
      operationId: rejectChange
      summary: Discard a change
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/profile:
    parameters:
      - $ref: "#/components/parameters/agent"
    get:
      operationId: getProfile
      summary: The profile that is deployed for an agent
      responses:
        "200": {$ref: "#/components/responses/Deployment"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: deployProfile
      summary: Deploy a profile, making the agent if need be
      description: |
        Its environment must be ready, or this is `not_built`. From the operator, this grants the
        egress that the profile asks for.
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Profile"}
      responses:
        "200": {$ref: "#/components/responses/Deployment"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/agents/{agent}/prebuild:
    parameters:
      - $ref: "#/components/parameters/agent"
    get:
      operationId: getPrebuilds
      summary: Whether an agent has prebuilds, and which
      responses:
        "200": {$ref: "#/components/responses/Prebuilds"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: togglePrebuilds
      summary: Turn them on or off, which is saved also while they are paused
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [enabled]
              properties:
                enabled: {type: boolean}
      responses:
        "200": {$ref: "#/components/responses/Prebuilds"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: requestPrebuild
      summary: Queue a prebuild now, unless one is under way
      responses:
        "202": {$ref: "#/components/responses/Build"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/hooks:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getHooks
      summary: The clones and hooks of a sandbox's last boot
      responses:
        "200":
          description: In the order that they ran.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Hooks"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/builds:
    post:
      operationId: requestBuild
      summary: Build a profile's environment, or pull an image
      description: |
        Returns the build that is ready (200) or under way (202) for the same fingerprint and
        provider, or else queues one. While `needsContext` is true, send it the context.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                profile: {$ref: "#/components/schemas/Profile"}
                rebuild: {type: boolean, description: Pass over one that is ready.}
                pull: {type: string, description: "In place of `profile`: a reference. For the operator."}
                provider: {type: string, description: For a pull.}
                name: {type: string, description: Of the image. An agent's environment needs none.}
      responses:
        "200": {$ref: "#/components/responses/Build"}
        "202": {$ref: "#/components/responses/Build"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listBuilds
      summary: List builds, newest first
      parameters:
        - {name: agent, in: query, schema: {$ref: "#/components/schemas/Name"}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Build"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/builds/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: getBuild
      summary: Inspect a build
      responses:
        "200": {$ref: "#/components/responses/Build"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/builds/{id}/context:
    parameters:
      - $ref: "#/components/parameters/id"
    put:
      operationId: sendContext
      summary: Send a build its context
      description: A context with another fingerprint is a `conflict`, and the build goes on waiting.
      requestBody:
        description: An uncompressed tar of files, folders and symbolic links, in any order.
        content:
          application/x-tar: {}
      responses:
        "200": {$ref: "#/components/responses/Build"}
        "202": {$ref: "#/components/responses/Build"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/builds/{id}/log:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: readBuildLog
      summary: Read a build's log from a byte offset
      parameters:
        - $ref: "#/components/parameters/offset"
        - {name: waitMs, in: query, description: If there is nothing yet., schema: {type: integer, maximum: 60000}}
      responses:
        "200":
          description: The next piece.
          content:
            application/json:
              schema:
                type: object
                required: [build, text, nextOffset, ended]
                properties:
                  build: {$ref: "#/components/schemas/Build"}
                  text: {type: string}
                  textBase64: {$ref: "#/components/schemas/ExactBytes"}
                  nextOffset: {type: integer}
                  ended: {type: boolean, description: "The build is over, and all has been read."}
        default: {$ref: "#/components/responses/Problem"}

  /v1/builds/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: cancelBuild
      summary: Give up a build that is under way, and wait for it to end
      responses:
        "200": {$ref: "#/components/responses/Build"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/cleanups:
    get:
      operationId: listCleanups
      summary: List the images and prebuilds that are still to be removed from their providers
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Cleanup"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/images:
    get:
      operationId: listImages
      summary: List images by name, `host` among them
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Image"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/images/{image}:
    parameters:
      - name: image
        in: path
        required: true
        description: Letters, digits and `._-:/@`, percent-encoded.
        schema: {type: string, maxLength: 200}
    get:
      operationId: getImage
      summary: Inspect an image
      parameters:
        - {name: provider, in: query, description: If several have one of this name., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: importImage
      summary: Import an image, replacing one of that name unless a sandbox uses it
      parameters:
        - $ref: "#/components/parameters/provider"
      requestBody:
        description: |
          A tar, compressed or not, of a root file system or an OCI layout, or from `docker save`.
        content:
          application/x-tar: {}
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeImage
      summary: Remove an image that no sandbox, build or deployed agent uses
      parameters:
        - {name: provider, in: query, description: Default is all that have it., schema: {type: string}}
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/egress:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getEgress
      summary: Where the sandbox may connect to
      responses:
        "200": {$ref: "#/components/responses/Egress"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: setEgress
      summary: Replace the grant, and close the connections that the new one forbids
      description: A member may narrow a grant, or choose one within its token's ceiling.
      parameters:
        - name: add
          in: query
          description: Keep what is granted already, and add this to it.
          schema: {type: boolean, default: false}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Egress"}
      responses:
        "200": {$ref: "#/components/responses/Egress"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/egress/log:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: egressLog
      summary: The newest 1000 different decisions, in the order in which they were last made
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Decision"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/ports/{port}:
    parameters:
      - $ref: "#/components/parameters/name"
      - {name: port, in: path, required: true, schema: {$ref: "#/components/schemas/Port"}}
    get:
      operationId: connectToPort
      summary: One TCP connection to the sandbox's loopback, as a WebSocket
      description: |
        Wakes the sandbox, and connects before it upgrades. Binary messages carry the bytes. The
        text message `eof` ends one direction.
      responses:
        "101": {description: Connected.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{name}/previews:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: createPreview
      summary: A URL for the HTTP server on one of the sandbox's ports
      description: It works until it expires, the sandbox is removed, or its owner's token is rotated.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port: {$ref: "#/components/schemas/Port"}
                ttlMs: {type: integer, default: 86400000, minimum: 1, maximum: 31536000000}
      responses:
        "201":
          description: The preview.
          content:
            application/json:
              schema:
                type: object
                required: [url, origin, token, expiresAt]
                properties:
                  url: {type: string, description: "For a browser, with the credential in it."}
                  origin: {type: string}
                  token: {type: string, description: For the header `Berth-Preview-Token`.}
                  expiresAt: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Problem"}

  /v1/secrets:
    get:
      operationId: listSecrets
      summary: The caller's secrets and the deployment's, without their values
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Secret"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/secrets/{secret}:
    parameters:
      - {name: secret, in: path, required: true, schema: {$ref: "#/components/schemas/SecretName"}}
      - {name: scope, in: query, schema: {$ref: "#/components/schemas/SecretScope"}}
      - {name: agent, in: query, description: For this agent's sandboxes alone., schema: {type: string}}
    put:
      operationId: setSecret
      summary: Make or replace a secret
      description: Given only a value, a secret stays bound as it was. An empty `hosts` unbinds it.
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/SecretBinding"
                - type: object
                  required: [value]
                  properties:
                    value: {$ref: "#/components/schemas/Bytes"}
      responses:
        "200":
          description: The secret.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Secret"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeSecret
      summary: Remove a secret
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tokens:
    get:
      operationId: listTokens
      summary: The members (operator only)
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Member"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createToken
      summary: Add a member (operator only)
      description: The token is shown once. If the reply is lost, rotate it.
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/MemberTerms"
                - type: object
                  required: [name]
                  properties:
                    name: {$ref: "#/components/schemas/Name"}
      responses:
        "201": {$ref: "#/components/responses/Member"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tokens/{member}:
    parameters:
      - $ref: "#/components/parameters/member"
    get:
      operationId: getToken
      summary: Inspect a member (operator only)
      responses:
        "200": {$ref: "#/components/responses/Member"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: changeToken
      summary: Change the quotas or the ceiling that are given (operator only)
      description: |
        Grants that the member chose are cut down to a new ceiling at once. Zero takes away a quota
        on a sandbox's size.
      parameters:
        - {name: add, in: query, schema: {type: boolean}, description: Add to the ceiling.}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/MemberTerms"}
      responses:
        "200": {$ref: "#/components/responses/Member"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: revokeToken
      summary: Revoke a token, and destroy all that it owns for good (operator only)
      responses:
        "204": {description: Revoked.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tokens/{member}/rotate:
    parameters:
      - $ref: "#/components/parameters/member"
    post:
      operationId: rotateToken
      summary: Replace a member's token, and end the calls made with the old one (operator only)
      responses:
        "200": {$ref: "#/components/responses/Member"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    session:
      type: apiKey
      in: header
      name: Berth-Csrf-Token
      description: |
        From `signIn`. It counts only with that reply's cookie, and from the console's origin. A link
        or a WebSocket has it in the query as `csrfToken`, and `Berth-Owner` as `owner`.

  parameters:
    searchPath:
      name: path
      in: query
      description: Where to search. No link is followed, and .git is left out.
      schema: {type: string, default: .}
    withIgnored:
      name: withIgnored
      in: query
      description: Also search what .gitignore files name.
      schema: {type: boolean, default: false}
    lineLimit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 100000, default: 1000}
    allOwners:
      name: allOwners
      in: query
      description: For the operator. Those of every member too.
      schema: {type: boolean, default: false}
    name: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    workspace: {name: workspace, in: path, required: true, schema: {$ref: "#/components/schemas/WorkspaceName"}}
    member: {name: member, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    force: {name: force, in: query, schema: {$ref: "#/components/schemas/Force"}}
    agent: {name: agent, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    version: {name: version, in: query, description: Default is the head. 0 is empty., schema: {type: integer}}
    to: {name: to, in: query, description: A version. Default is the head., schema: {type: integer}}
    from:
      name: from
      in: query
      description: A version; 0 is empty. Default is the parent of `to`, or the head of `fromWorkspace`.
      schema: {type: integer}
    fromWorkspace: {name: fromWorkspace, in: query, description: The one that `from` is of., schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    path: {name: path, in: query, required: true, schema: {type: string}}
    user: {name: user, in: query, schema: {$ref: "#/components/schemas/User"}}
    mode: {name: mode, in: query, schema: {$ref: "#/components/schemas/Mode"}}
    offset: {name: offset, in: query, schema: {type: integer, default: 0}}
    provider: {name: provider, in: query, description: Default is the deployment's., schema: {type: string}}
    cursor: {name: cursor, in: query, schema: {$ref: "#/components/schemas/Cursor"}}
    limit: {name: limit, in: query, schema: {type: integer, default: 1000, minimum: 1, maximum: 1000}}
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        Repeating the request with the same key returns what the first made, for as long as that
        exists. The same key with another body is a `conflict`.
      schema: {type: string, maxLength: 255}

  responses:
    Lines:
      description: Up to the limit, or 8 MiB.
      content:
        application/json:
          schema:
            type: object
            required: [items, more]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Line"}}
              more: {type: boolean}
              totalLines: {type: integer, description: Of the file that was read.}
    Store:
      description: The store.
      content:
        application/json:
          schema:
            type: object
            required: [place, location, moving, unfinishedMove]
            properties:
              place: {enum: [local, s3]}
              location: {type: string}
              moving: {type: boolean}
              unfinishedMove: {type: boolean}
              problem: {type: string, description: Why the broker cannot use it now.}
              packs: {type: integer, description: Of a move. Those that it copied or found copied.}
              bytes: {type: integer, description: Of those packs.}
              removedPacks: {type: integer, description: Of a move. From the other place.}
    Findings:
      description: One finding for each step, in order.
      content:
        application/json:
          schema:
            type: object
            required: [provider, ok, findings]
            properties:
              provider: {type: string}
              ok: {type: boolean, description: No step failed. Warnings do not count.}
              findings:
                type: array
                items:
                  type: object
                  required: [step, verdict, detail]
                  properties:
                    step: {type: string}
                    verdict: {enum: [ok, warning, failed]}
                    detail: {type: string}
                    fix: {type: string}
    Problem:
      description: The request failed.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Sandbox:
      description: The sandbox.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Sandbox"}
    Settings:
      description: The settings, with berth's defaults filled in.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Settings"}
    Egress:
      description: The grant.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Egress"}
    Member:
      description: The member.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Member"}
    Process:
      description: The command.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Process"}
    File:
      description: The file.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/File"}
    Image:
      description: The image.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Image"}
    Workspace:
      description: The workspace.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Workspace"}
    Version:
      description: The version.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Version"}
    Report:
      description: What was saved.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Report"}
    Agent:
      description: The agent.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Agent"}
    Build:
      description: The build.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Build"}
    Deployment:
      description: The deployed profile.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Deployment"}
    Prebuilds:
      description: The agent's prebuilds.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Prebuilds"}
    StoredFiles:
      description: One page, in the byte order of the names.
      content:
        application/json:
          schema:
            type: object
            required: [items]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/StoredFile"}}
              nextCursor: {$ref: "#/components/schemas/Cursor"}
    Changes:
      description: One page.
      content:
        application/json:
          schema:
            type: object
            required: [items]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Change"}}
              nextCursor: {$ref: "#/components/schemas/Cursor"}
    Patch:
      description: A patch for `git apply`. Of a binary or very large file it only says that it differs.
      content:
        text/x-diff: {}

  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"}
    Cursor: {type: string, description: Opaque. A reply has none on the last page.}
    Mode: {type: string, pattern: "^[0-7]{3,4}$", examples: ["0755"]}
    User:
      type: string
      description: A name or number, then `:group` if wanted. Root needs a writable root.
    Bytes:
      description: Text, or any bytes in base64.
      oneOf:
        - type: string
        - type: object
          required: [base64]
          properties:
            base64: {type: string}
    ExactBytes:
      type: string
      contentEncoding: base64
      description: Present only if the bytes are not UTF-8, so that the text beside it is inexact.

    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: What went wrong and what to do.}
        code:
          enum: [internal, invalid_request, unauthorized, forbidden, not_found, method_not_allowed,
                 conflict, too_large, unsupported, busy, timeout, unavailable, disconnected,
                 protocol_error, machine_lost, sandbox_not_found, process_not_found,
                 image_not_found, file_not_found, permission_denied, already_exists,
                 is_a_directory, not_a_directory, directory_not_empty, no_space,
                 range_not_satisfiable, input_closed, workspace_not_found, workspace_in_use,
                 quota_exceeded, damaged, hook_failed, build_failed, not_built, prebuilds_paused]
        started:
          type: [boolean, "null"]
          description: When a command gave no result, whether it had started; null if unknown.
        reason: {const: lost, description: The command had started when its machine was lost.}

    Settings:
      type: object
      description: One that the provider cannot enforce is left out of the reply, with a note.
      properties:
        cpuCores: {type: number, default: 1.5, minimum: 0.01, maximum: 1024}
        memoryMib: {type: integer, default: 2048, minimum: 16, maximum: 16777216}
        maxProcesses: {type: integer, default: 512, minimum: 1, maximum: 1000000}
        diskMib: {type: integer, minimum: 16, maximum: 16777216, description: None by default.}
        memoryReservedMib:
          type: integer
          minimum: 16
          description: |
            Taken from the sandbox last when the host is short. With it, a `memoryMib` above the
            owner's ceiling is lowered to that, and not refused. It has no default.
        swapMib: {type: integer, minimum: 1, description: At most four times `memoryMib`. It has no default.}
        sandboxTimeoutMs:
          type: integer
          minimum: 1
          maximum: 31536000000
          description: Each run of the machine is saved and stopped after this long. None by default.
    Egress:
      type: object
      required: [mode]
      properties:
        mode: {enum: ["off", allow, open], description: One that the provider cannot enforce is refused.}
        allow:
          type: array
          maxItems: 1000
          items: {type: string, examples: [example.com, "*.example.com:443", 10.2.0.0/16, "[fd00::1]:80"]}
          description: With `open`, the addresses that are wanted besides the public internet.
    Port: {type: integer, minimum: 1, maximum: 65535}
    Decision:
      type: object
      required: [host, allowed, verdict, detail, count, firstAt, lastAt]
      properties:
        host: {type: string}
        port: {type: integer, description: Absent for the lookup of a name.}
        allowed: {type: boolean}
        verdict:
          enum: [allowed, credential_added, failed, not_granted, closed_address, name_mismatch,
                 withdrawn]
        address: {type: string, description: What the name led to.}
        detail: {type: string, description: "A sentence, which for a denial says how to allow it."}
        allowWith: {type: string, description: The entry that the grant lacks.}
        count: {type: integer}
        firstAt: {type: string, format: date-time}
        lastAt: {type: string, format: date-time}
    SecretName: {type: string, pattern: "^[A-Za-z_][A-Za-z0-9_]{0,127}$"}
    SecretScope:
      enum: [owner, deployment]
      default: owner
      description: Only the operator sets the deployment's, and any member's sandbox may name them.
    SecretBinding:
      type: object
      properties:
        hosts:
          type: array
          items: {type: string}
          description: |
            HOST[:PORT], 443 by default. With any, a sandbox gets a placeholder, which the broker
            replaces in HTTPS requests to these.
        header: {type: string, description: "Where it is replaced. Default is Authorization and X-Api-Key."}
        username: {type: string, description: Sign in as this user where a request has no Authorization.}
    Secret:
      allOf:
        - $ref: "#/components/schemas/SecretBinding"
        - type: object
          required: [name, scope, hosts, updatedAt]
          properties:
            name: {$ref: "#/components/schemas/SecretName"}
            scope: {enum: [agent, owner, deployment]}
            agent: {$ref: "#/components/schemas/Name"}
            updatedAt: {type: string, format: date-time}
    MemberTerms:
      type: object
      properties:
        egress: {$ref: "#/components/schemas/Egress", description: The most that it may grant its sandboxes.}
        quotas:
          type: object
          description: The last four are for each sandbox, and by default the deployment's settings.
          properties:
            sandboxes: {type: integer, default: 100}
            workspaces: {type: integer, default: 100, description: Named workspaces and agents.}
            images: {type: integer, default: 10}
            cpuCores: {type: number}
            memoryMib: {type: integer}
            maxProcesses: {type: integer}
            diskMib: {type: integer}
    Member:
      allOf:
        - $ref: "#/components/schemas/MemberTerms"
        - type: object
          required: [name, egress, quotas, sandboxes, revoked, createdAt]
          properties:
            name: {$ref: "#/components/schemas/Name"}
            token: {type: string, description: Only when it has just been made.}
            sandboxes: {type: integer}
            revoked: {type: boolean, description: True while something that it owned is left to remove.}
            createdAt: {type: string, format: date-time}
            rotatedAt: {type: string, format: date-time}
    Profile:
      description: What `berth compile --json` prints.
      type: object
      properties:
        image: {type: string}
        provider: {type: string}
        rootfs: {enum: [readonly, writable], default: readonly}
        user: {$ref: "#/components/schemas/User"}
        workingDirectory: {type: string}
        env: {type: object, additionalProperties: {$ref: "#/components/schemas/Bytes"}}
        labels: {type: object, additionalProperties: {type: string}}
        settings: {$ref: "#/components/schemas/Settings"}
        egress: {$ref: "#/components/schemas/Egress", description: Default is the deployment's.}
        secrets:
          type: array
          items: {$ref: "#/components/schemas/SecretName"}
          description: Each becomes a variable of the same name.
        agent: {$ref: "#/components/schemas/Name", description: "Whose profile, /memory and /skills it has."}
        idleTimeoutMs:
          type: integer
          minimum: 0
          maximum: 31536000000
          description: 0 is never. Default is SANDBOX_IDLE_MINUTES, or the provider's, or 30 minutes.
        forwardEnv:
          type: array
          items: {$ref: "#/components/schemas/SecretName"}
          description: Variables that must be in `env` or `forwardedValues`, or else be secrets.
        fingerprint: {type: [string, "null"], description: Of the environment. In place of `image`.}
        environment:
          type: object
          properties:
            dockerfile: {type: string, default: Dockerfile}
            target: {type: string}
            buildArgs: {type: object, additionalProperties: {type: string}}
            verifyCommand: {type: string}
            timeoutMs: {type: integer}
            egress: {$ref: "#/components/schemas/Egress", description: Default is the profile's.}
        repositories: {type: array, items: {$ref: "#/components/schemas/Repository"}}
        hooks:
          type: object
          properties:
            cloneTimeoutMs: {type: integer, default: 600000}
            fetchTimeoutMs: {type: integer, default: 30000}
            setupTimeoutMs: {type: integer, default: 1800000}
            startTimeoutMs: {type: integer, default: 120000}
        prebuild:
          type: object
          description: Counts only when the profile is deployed.
          properties:
            enabled: {type: boolean, default: true}
            everyMs: {type: integer}
        memory: {$ref: "#/components/schemas/Policy"}
        skills: {$ref: "#/components/schemas/Policy"}
    Repository:
      type: object
      description: A request may give the URL alone.
      required: [url]
      properties:
        url: {type: string}
        ref: {type: string, description: "A branch, tag or commit."}
        path: {type: string, description: "In the workspace, or `.`. Default is the URL's last name."}
        credential: {type: string, description: The variable that holds its password.}
        username: {type: string, default: x-access-token}
    SandboxRequest:
      description: What it leaves out comes from the profile.
      allOf:
        - $ref: "#/components/schemas/Profile"
        - type: object
          properties:
            name: {$ref: "#/components/schemas/Name", description: Made up if left out.}
            isolation:
              enum: [container, vm]
              description: |
                Without `provider`, the default one if it makes this kind, or else the first that is
                allowed and does. A provider that does not is refused.
            workspace:
              $ref: "#/components/schemas/WorkspaceName"
              description: A writer creates it if need be. Without one, the sandbox has a private one.
            workspaceMode: {$ref: "#/components/schemas/WorkspaceMode"}
            workspaceVersion: {type: integer, minimum: 1, description: To read or fork. Default is the head.}
            workspacePath:
              type: string
              default: /workspace
              description: |
                Where the files are, and the default working directory. It must be in /workspace or
                /work unless the root is writable. A read-only workspace is always at /workspace.
            profile:
              $ref: "#/components/schemas/Profile"
              description: In place of the deployed one. Its egress counts only as far as it is granted.
            forwardedValues:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Bytes"}
              description: Only those that `forwardEnv` lists are taken. They are stored encrypted.
    WorkspaceMode:
      enum: [write, read-only, fork]
      default: write
      description: "`write` takes the workspace's lease. `fork` starts a private workspace from it."
    Sandbox:
      type: object
      required: [name, id, owner, state, provider, image, rootfs, user, workingDirectory, envNames,
                 labels, settings, egress, notes, createdAt, idleTimeoutMs]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        id: {type: string}
        owner: {type: string}
        state: {enum: [created, starting, running, paused, stopping, stopped, failed]}
        provider: {type: string}
        image: {type: string}
        rootfs: {enum: [readonly, writable]}
        user: {type: string, description: Empty where commands run as the broker's own user.}
        workingDirectory: {type: string}
        envNames: {type: array, items: {type: string}, description: Values are never read back.}
        repositories: {type: array, items: {$ref: "#/components/schemas/Repository"}}
        prebuild: {type: string, description: The build that its machine was made from.}
        labels: {type: object, additionalProperties: {type: string}}
        settings: {$ref: "#/components/schemas/Settings"}
        egress: {$ref: "#/components/schemas/Egress"}
        secrets: {type: array, items: {$ref: "#/components/schemas/SecretName"}}
        workspace: {$ref: "#/components/schemas/WorkspaceName", description: Absent if nothing is saved.}
        workspaceMode: {$ref: "#/components/schemas/WorkspaceMode"}
        workspacePath: {type: string}
        privateWorkspace: {type: boolean, description: Whether it is deleted with the sandbox.}
        agent: {$ref: "#/components/schemas/Name"}
        notes:
          type: array
          items: {type: string}
          description: What this sandbox does not get, and what its timed commits have to report.
        createdAt: {type: string, format: date-time}
        idleTimeoutMs: {type: integer, description: The one in effect. 0 is never.}
        startedAt: {type: string, format: date-time, description: Of the machine's present run.}
        idleAt: {type: string, format: date-time, description: When it stops unless it is used.}
        expiresAt: {type: string, format: date-time, description: When this run's lifetime is over.}
        lastWake: {$ref: "#/components/schemas/Wake", description: Since the broker started.}
        lastStop:
          type: object
          description: While it is stopped or failed.
          required: [reason, at, saved]
          properties:
            reason: {$ref: "#/components/schemas/StopReason"}
            at: {type: string, format: date-time}
            saved: {type: boolean, description: Whether all its changes are known to be committed.}
        wake: {$ref: "#/components/schemas/Wake", description: From `start`.}
        commit: {$ref: "#/components/schemas/Report", description: From `stop`.}
        usage:
          type: object
          description: From `getSandbox`. What cannot be measured is left out.
          properties:
            cpuMs: {type: integer, description: In this run of the machine.}
            memoryBytes: {type: integer}
            diskBytes: {type: integer, description: Without what it shares with snapshots.}
    Measurement:
      type: object
      required: [id, measuredAt]
      properties:
        id: {type: string, description: The sandbox's.}
        measuredAt: {type: string, format: date-time}
        cpuMs: {type: integer, description: In this run of the machine.}
        memoryBytes: {type: integer}
    StopReason:
      enum: [requested, idle, lifetime, heartbeat, machine_lost, failed_start, snapshot, evicted]
    Wake:
      type: object
      required: [how, processesSurvived, at, notes]
      properties:
        how: {enum: [already_running, unpaused, resumed, restored, fresh]}
        processesSurvived: {type: boolean}
        at: {type: string, format: date-time}
        notes:
          type: array
          items: {type: string}
          description: A machine or snapshot that was gone, or a head that had moved.
    Snapshot:
      type: object
      required: [id, sandbox, workspace, version, createdAt]
      properties:
        id: {type: string}
        sandbox: {type: string}
        workspace: {$ref: "#/components/schemas/WorkspaceName"}
        version: {type: integer, description: Where the workspaces of its forks begin.}
        createdAt: {type: string, format: date-time}
    Event:
      type: object
      required: [id, time, type]
      properties:
        id: {type: integer}
        time: {type: string, format: date-time}
        type:
          description: "After `gap` and `broker.started` some may have been missed: list the sandboxes."
          enum: [sandbox.created, sandbox.starting, sandbox.running, sandbox.paused,
                 sandbox.stopping, sandbox.stopped, sandbox.failed, sandbox.expired, sandbox.removed,
                 sandbox.restrained, disk.low, disk.recovered,
                 snapshot.created, snapshot.removed, workspace.committed, egress.changed,
                 agent.deployed, hook.failed, build.queued, build.building, build.ready,
                 build.failed, build.superseded, broker.started, gap]
        owner: {type: string}
        sandbox: {type: string}
        sandboxId: {type: string}
        agent: {type: string}
        build: {type: string}
        kind: {type: string, description: Of the build.}
        phase: {type: string, description: hook.failed}
        forkedFrom: {type: string, description: sandbox.created}
        how: {type: string, description: "sandbox.running, as in a Wake"}
        processesSurvived: {type: boolean}
        reason: {$ref: "#/components/schemas/StopReason"}
        saved: {type: boolean}
        action: {enum: [paused, commands_ended], description: sandbox.restrained}
        freeBytes: {type: integer, description: On the disk that has BERTH_HOME.}
        snapshot: {type: string}
        workspace: {type: string}
        version: {type: integer}
        cause: {type: string}

    TerminalSize:
      type: object
      properties:
        rows: {type: integer, default: 24, minimum: 1, maximum: 65535}
        cols: {type: integer, default: 80, minimum: 1, maximum: 65535}
    CommandRequest:
      type: object
      description: Give one of `argv` and `command`. With a terminal, giving neither starts a shell.
      properties:
        argv: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Bytes"}}
        command:
          $ref: "#/components/schemas/Bytes"
          description: A script for bash, or for /bin/sh in an image that has no bash.
        env: {type: object, additionalProperties: {$ref: "#/components/schemas/Bytes"}}
        cwd: {$ref: "#/components/schemas/Bytes"}
        user: {$ref: "#/components/schemas/User"}
        stdin: {$ref: "#/components/schemas/Bytes"}
        openStdin: {type: boolean, default: false, description: Leave the input open after `stdin`.}
        terminal: {$ref: "#/components/schemas/TerminalSize"}
        timeoutMs: {type: integer, minimum: 1, description: None by default.}
        shell: {type: string, description: "The name of a shell session for `command`, made if need be."}
        resetShell: {type: boolean, default: false, description: Begin that session anew.}
    Line:
      type: object
      description: A line of a file, or with no `line`, the whole file.
      properties:
        path: {type: string, description: From the folder that was searched.}
        pathBase64: {$ref: "#/components/schemas/ExactBytes"}
        line: {type: integer}
        text: {type: string, description: Without its LF or CRLF.}
        textBase64: {$ref: "#/components/schemas/ExactBytes"}
        cut: {type: boolean}
        context: {type: boolean, description: "It does not match, but is near one that does."}
    Outcome:
      type: object
      required: [exitCode, reason, durationMs]
      properties:
        exitCode: {type: integer, description: "As in a shell: 128+N for a signal. 124 for a timeout."}
        reason: {enum: [exited, signalled, timed_out, out_of_memory, cancelled, lost]}
        signal: {type: string, description: The signal that ended the main process.}
        egressDenied:
          type: array
          items: {$ref: "#/components/schemas/Decision"}
          description: Up to 10 hosts that were denied, or failed, while the command ran.
        memoryLimitMib: {type: integer, description: With `out_of_memory`.}
        stopReason: {$ref: "#/components/schemas/StopReason", description: If a stop cancelled it.}
        durationMs: {type: integer}
    ExecResult:
      allOf:
        - $ref: "#/components/schemas/Outcome"
        - type: object
          required: [id, stdout, stderr, stdoutBytes, stderrBytes, stdoutTruncated, stderrTruncated]
          properties:
            id: {type: string}
            stdout: {type: string, description: "If truncated, the head and then the tail."}
            stderr: {type: string}
            stdoutBase64: {$ref: "#/components/schemas/ExactBytes"}
            stderrBase64: {$ref: "#/components/schemas/ExactBytes"}
            stdoutBytes: {type: integer, description: How much the command wrote.}
            stderrBytes: {type: integer}
            stdoutHeadBytes: {type: integer, description: "If truncated, how many bytes precede the cut."}
            stderrHeadBytes: {type: integer}
            stdoutTruncated: {type: boolean}
            stderrTruncated: {type: boolean}
            wake: {$ref: "#/components/schemas/Wake", description: If the call waited for one.}
    RecentCommand:
      type: object
      required: [id, command, awaited, startedAt, output, outputBytes, outputTruncated]
      properties:
        id: {type: string}
        command: {type: string, description: Its first 2 KiB.}
        awaited: {type: boolean, description: Whether a caller is waiting for it still.}
        startedAt: {type: string, format: date-time}
        output: {type: string, description: The last 4 KiB of both streams.}
        outputBytes: {type: integer}
        outputTruncated: {type: boolean}
        outcome:
          $ref: "#/components/schemas/Outcome"
          description: Absent if it did not start, or its caller went away first.
    Process:
      type: object
      required: [id, pid, command, state, terminal, startedAt, outputBytes]
      properties:
        id: {type: string}
        pid: {type: integer, description: As seen inside the sandbox.}
        command: {type: string, description: The start of the command line.}
        state:
          enum: [running, lingering, ended]
          description: "`lingering`: the main process has ended, and some that it started have not."
        terminal: {type: boolean}
        startedAt: {type: string, format: date-time}
        outputBytes: {type: integer, description: The offset of the end of the log.}
        outcome: {$ref: "#/components/schemas/Outcome"}
        wake: {$ref: "#/components/schemas/Wake", description: If starting it waited for one.}

    File:
      type: object
      required: [name, type, size, mode, uid, gid, modifiedAt]
      properties:
        name: {type: string}
        nameBase64: {$ref: "#/components/schemas/ExactBytes"}
        type: {enum: [file, directory, symlink, other]}
        size: {type: integer}
        mode: {$ref: "#/components/schemas/Mode"}
        uid: {type: integer}
        gid: {type: integer}
        modifiedAt: {type: string, format: date-time}
        target: {type: string, description: Of a symbolic link.}
        targetBase64: {$ref: "#/components/schemas/ExactBytes"}

    WorkspaceName:
      type: string
      description: |
        A Name. Those that belong to a sandbox or an agent are `sandbox:NAME` (its private
        workspace), `history:NAME`, `files:NAME`, `work:NAME`, `memory:NAME` and `skills:NAME`.
    Force:
      type: boolean
      default: false
      description: |
        Go ahead although a sandbox is writing to the workspace. It then gets the new head, and
        its unsaved changes become a side version.
    Workspace:
      type: object
      required: [name, kind, owner, version, files, sizeBytes, createdAt, updatedAt]
      properties:
        name: {$ref: "#/components/schemas/WorkspaceName"}
        kind: {enum: [named, sandbox, memory, skills, history, files, work]}
        owner: {type: string}
        version: {type: integer, description: The head. 0 until something is committed.}
        files: {$ref: "#/components/schemas/FileCount"}
        sizeBytes: {type: integer}
        writer: {type: string, description: The sandbox that holds the lease.}
        createdAt: {type: string, format: date-time}
        updatedAt: {type: string, format: date-time}
    FileCount: {type: integer, description: Folders and links count too.}
    Version:
      type: object
      required: [version, parent, side, cause, digest, files, sizeBytes, createdAt]
      properties:
        version: {type: integer}
        parent: {type: integer, description: 0 for the first.}
        side:
          type: boolean
          description: It came from a lost lease or an outdated copy, and was never the head.
        cause:
          enum: [checkpoint, timer, stop, snapshot, run, removal, update, import, rollback, fork,
                 review, message, attachment]
        digest: {type: string, description: Equal for versions with the same files.}
        files: {$ref: "#/components/schemas/FileCount"}
        sizeBytes: {type: integer}
        sandbox: {type: string, description: The one that committed it.}
        note: {type: string}
        createdAt: {type: string, format: date-time}
    StoredFile:
      type: object
      required: [name, type, size, mode, modifiedAt]
      properties:
        name: {type: string}
        nameBase64: {$ref: "#/components/schemas/ExactBytes"}
        type: {enum: [file, directory, symlink, other]}
        size: {type: integer, description: "Of a folder, that of all the files beneath it."}
        mode: {$ref: "#/components/schemas/Mode"}
        modifiedAt: {type: string, format: date-time}
        target: {type: string, description: Of a symbolic link.}
        targetBase64: {$ref: "#/components/schemas/ExactBytes"}
    Change:
      type: object
      required: [path, change, type]
      properties:
        path: {type: string}
        pathBase64: {$ref: "#/components/schemas/ExactBytes"}
        change: {enum: [added, modified, removed]}
        type: {enum: [file, directory, symlink, other]}

    PathAndReason:
      type: object
      required: [path, reason]
      properties:
        path: {type: string}
        pathBase64: {$ref: "#/components/schemas/ExactBytes"}
        reason: {type: string}
    Commit:
      type: object
      description: What saving one folder did. Each list holds 1000 paths at most.
      properties:
        workspace: {$ref: "#/components/schemas/WorkspaceName"}
        version: {type: integer, description: The one that holds the folder's files.}
        changed: {type: boolean, description: Whether this call made that version.}
        side: {type: boolean, description: Whether it is a side version.}
        files: {$ref: "#/components/schemas/FileCount"}
        sizeBytes: {type: integer}
        sentBytes: {type: integer, description: What reached the broker.}
        storedBytes: {type: integer, description: "What was new to the store, compressed."}
        ignored: {type: integer, description: How many paths .berthignore left out.}
        skippedCount: {type: integer}
        skipped:
          type: array
          description: What cannot be saved, such as sockets and devices.
          items: {$ref: "#/components/schemas/PathAndReason"}
        conflicts:
          type: array
          description: Files of /memory or /skills that were also changed elsewhere.
          items:
            type: object
            required: [path]
            properties:
              path: {type: string}
              pathBase64: {$ref: "#/components/schemas/ExactBytes"}
              keptAs:
                type: string
                description: Where this sandbox's text is. Absent if an edit won over a deletion.
              keptAsBase64: {$ref: "#/components/schemas/ExactBytes"}
        refused:
          type: array
          description: Changes that the folder's policy or size limit does not allow.
          items: {$ref: "#/components/schemas/PathAndReason"}
        pendingChange: {type: string, description: The id of the change that waits for review.}
        error: {$ref: "#/components/schemas/Problem", description: Why it was not saved.}
    Report:
      description: The workspace's commit, if it took part, and those of the agent's folders.
      allOf:
        - $ref: "#/components/schemas/Commit"
        - type: object
          required: [notes]
          properties:
            memory: {$ref: "#/components/schemas/Commit"}
            skills: {$ref: "#/components/schemas/Commit"}
            work: {$ref: "#/components/schemas/Commit"}
            notes: {type: array, items: {type: string}, description: All that a person should know.}

    Policy:
      enum: [read-only, write, review]
      description: With `review`, a sandbox's changes wait for approval.
    FolderSettings:
      type: object
      properties:
        policy: {$ref: "#/components/schemas/Policy", default: write}
        maxBytes: {type: integer, minimum: 1, description: "At most, and by default, the deployment's."}
    AgentFolder:
      type: object
      required: [workspace, policy, maxBytes, version, files, sizeBytes, pendingChanges]
      properties:
        workspace: {$ref: "#/components/schemas/WorkspaceName"}
        policy: {$ref: "#/components/schemas/Policy"}
        maxBytes: {type: integer}
        version: {type: integer}
        files: {$ref: "#/components/schemas/FileCount"}
        sizeBytes: {type: integer}
        pendingChanges: {type: integer}
    Agent:
      type: object
      required: [name, memory, skills]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        memory: {$ref: "#/components/schemas/AgentFolder"}
        skills: {$ref: "#/components/schemas/AgentFolder"}
        deployedAt: {type: string, format: date-time, description: If it has a profile.}
        prebuild: {$ref: "#/components/schemas/Prebuilds"}
    Deployment:
      type: object
      required: [profile, grantedEgress, prebuild, deployedAt, notes]
      properties:
        profile: {$ref: "#/components/schemas/Profile"}
        grantedEgress: {$ref: "#/components/schemas/Egress", description: Of what it asks for.}
        prebuild: {$ref: "#/components/schemas/Prebuilds"}
        deployedAt: {type: string, format: date-time}
        notes: {type: array, items: {type: string}}
    Prebuilds:
      type: object
      required: [enabled, paused, notes]
      properties:
        enabled: {type: boolean}
        paused: {type: boolean, description: The operator has not opened the provider.}
        serving: {$ref: "#/components/schemas/Build"}
        newest: {$ref: "#/components/schemas/Build"}
        notes: {type: array, items: {type: string}}
    Build:
      type: object
      required: [id, kind, state, provider, fingerprint, needsContext, createdAt]
      properties:
        id: {type: string}
        kind: {enum: [environment, image, pull, prebuild]}
        state: {enum: [queued, building, ready, failed, superseded]}
        phase:
          enum: [pull, build, verify, clone, setup, capture, boot, interrupted]
          description: That it is in, or failed in.
        error: {type: string}
        provider: {type: string}
        agent: {$ref: "#/components/schemas/Name"}
        image: {type: string}
        fingerprint: {type: string}
        needsContext: {type: boolean}
        commits: {type: array, items: {type: string}, description: "Of a prebuild, one for each repository."}
        createdAt: {type: string, format: date-time}
        startedAt: {type: string, format: date-time}
        finishedAt: {type: string, format: date-time}
    Cleanup:
      type: object
      required: [name, provider, since, inUse]
      properties:
        name: {type: string}
        provider: {type: string}
        since: {type: string, format: date-time}
        inUse: {type: boolean}
        obstacle: {type: string, description: "Why the last try failed, and what to restore."}
    Hooks:
      type: object
      required: [state, steps]
      properties:
        state: {enum: [pending, done, failed]}
        prebuild: {type: string}
        steps:
          type: array
          items:
            type: object
            required: [phase, repository, durationMs, log]
            properties:
              phase: {enum: [prebuild, clone, fetch, setup, start]}
              repository: {type: string, description: Its path.}
              failure: {type: string}
              durationMs: {type: integer}
              log: {type: string, description: Its first and last 32 KiB.}
              logBase64: {$ref: "#/components/schemas/ExactBytes"}
    PendingChange:
      type: object
      required: [id, folder, sandbox, createdAt]
      properties:
        id: {type: string}
        folder: {enum: [memory, skills]}
        sandbox: {type: string}
        createdAt: {type: string, format: date-time}

    Image:
      type: object
      required: [name, builtIn]
      properties:
        name: {type: string}
        builtIn: {type: boolean, description: "True for `host`, which has no other fields."}
        provider: {type: string}
        env: {type: array, items: {type: string}}
        workingDirectory: {type: string}
        user: {type: string}
        layers: {type: integer}
        sizeBytes: {type: integer, description: "Of the layers, uncompressed."}
        createdAt: {type: string, format: date-time}

    Provider:
      type: object
      required: [name, default, available, capabilities, notes]
      properties:
        name: {type: string}
        default: {type: boolean}
        available: {type: boolean}
        prebuildsPaused: {type: boolean, description: "It admits no build, and no boot from a prebuild."}
        problem: {type: string, description: "Why it is not available, and the fix."}
        notes: {type: array, items: {type: string}}
        capabilities:
          type: object
          required: [isolation, egressModes, settings, images, writableRootfs, switchUser,
                     survivesOutOfMemory, readOnlyPaths, reportsLimits, savedState, pause, snapshots,
                     snapshotStopsMachine, stopKeepsProcesses, idleOwner]
          properties:
            isolation: {enum: [none, namespaces, vm]}
            egressModes: {type: array, items: {type: string}}
            egressPath:
              enum: [direct, proxy, transparent]
              description: Past the broker; through it by the proxy variables; or all DNS and TCP.
            opensDirectly: {type: boolean, description: Whether `open` is a network of the provider's own.}
            exposures:
              type: array
              items: {type: string}
              description: What a sandbox can reach without a grant, or past the broker with one.
            hostImage: {type: boolean}
            settings: {type: array, items: {type: string}, description: Those that it enforces.}
            images: {type: boolean, description: Whether it runs imported images.}
            imports: {type: boolean, description: Whether images can be imported or pulled for it.}
            hosted: {type: boolean, description: Whether its machines are a vendor's or a cluster's.}
            offersVms: {type: boolean, description: Whether it makes both containers and VMs.}
            builds: {type: boolean, description: Whether it builds Dockerfiles.}
            writableRootfs: {type: boolean}
            switchUser: {type: boolean}
            survivesOutOfMemory: {type: boolean}
            readOnlyPaths: {type: boolean, description: Whether commands cannot write to read-only folders.}
            reportsLimits: {type: boolean, description: Whether nproc and free show the limits.}
            savedState: {enum: [in_place, snapshot]}
            pause: {type: boolean}
            snapshots: {type: boolean, description: And with them forks.}
            snapshotStopsMachine: {type: boolean}
            snapshotsKeepProcesses: {type: boolean}
            stopKeepsProcesses: {type: boolean}
            idleOwner: {enum: [broker, provider], description: Who puts an idle machine to sleep.}
            defaultIdleMs: {type: integer}
            maxLifetimeMs: {type: integer, description: When the provider ends a machine.}
