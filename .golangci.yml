version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point one way:
    #
    #   base < storage < core < cluster, protocol, management < bridge < server < cli
    #
    # Each rule lists the parts of Leveret that its files may import. A file must pass
    # every rule that names it, so a new package starts with the rule of its group.
    # The command line is at the top and needs no rule. Tests may import anything.
    depguard:
      rules:
        base:
          files: ["${base-path}/internal/base/**", "!$test"]
          <<: &only-these
            list-mode: lax
            deny:
              - pkg: github.com/leveret-mq/leveret
                desc: imports point one way; .golangci.yml has the order
          allow:
            - &base github.com/leveret-mq/leveret/internal/base/

        # vfs < format < store, salvage, catalog < backup
        storage:
          files: ["${base-path}/internal/storage/**", "!${base-path}/internal/storage/backup/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - &vfs github.com/leveret-mq/leveret/internal/storage/vfs
            - github.com/leveret-mq/leveret/internal/storage/format
        storage/backup:
          files: ["${base-path}/internal/storage/backup/**", "!$test"]
          <<: *only-these
          allow: [*base, github.com/leveret-mq/leveret/internal/storage/]
        storage/vfs:
          files: ["${base-path}/internal/storage/vfs/**", "!$test"]
          <<: *only-these
          allow: [*base, *vfs]

        # shutdown, auth, route, members, history < spec < bridges, stream < durable, queue < events, alarm < topology < session < admin, pubsub < broker
        core:
          files: ["${base-path}/internal/core/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *vfs
            - &catalog github.com/leveret-mq/leveret/internal/storage/catalog
            - &store github.com/leveret-mq/leveret/internal/storage/store
            - &backup github.com/leveret-mq/leveret/internal/storage/backup
            - &core github.com/leveret-mq/leveret/internal/core/
        core/shutdown, auth, route and members:
          files: ["${base-path}/internal/core/{shutdown,auth,route,members}/**", "!$test"]
          <<: *only-these
          allow: [*base]
        # These two do no I/O and take no locks, so the standard library is limited too.
        core/spec and route:
          files: ["${base-path}/internal/core/{spec,route}/**", "!$test"]
          list-mode: strict
          allow:
            - *base
            - &route github.com/leveret-mq/leveret/internal/core/route
            - bytes
            - cmp
            - crypto/rand
            - encoding/
            - errors
            - fmt
            - hash/
            - iter
            - maps
            - math
            - slices
            - strconv
            - strings
            - time
            - unicode
        core/bridges:
          files: ["${base-path}/internal/core/bridges/**", "!$test"]
          <<: *only-these
          allow: [*base, github.com/leveret-mq/leveret/internal/core/spec]
        core/durable:
          files: ["${base-path}/internal/core/durable/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *vfs
            - *catalog
            - *store
            - *backup
            - &shutdown github.com/leveret-mq/leveret/internal/core/shutdown
        core/history:
          files: ["${base-path}/internal/core/history/**", "!$test"]
          <<: *only-these
          allow: [*base, *vfs]
        core/stream:
          files: ["${base-path}/internal/core/stream/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *store
            - &spec github.com/leveret-mq/leveret/internal/core/spec
        core/queue:
          files: ["${base-path}/internal/core/queue/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *store
            - *spec
            - &stream github.com/leveret-mq/leveret/internal/core/stream
            - &history github.com/leveret-mq/leveret/internal/core/history
        core/events and alarm:
          files: ["${base-path}/internal/core/{events,alarm}/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *catalog
            - *shutdown
            - *spec
            - &durable github.com/leveret-mq/leveret/internal/core/durable
        core/topology:
          files: ["${base-path}/internal/core/topology/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *catalog
            - *store # only for its types: see forbidigo
            - *shutdown
            - *route
            - *spec
            - *durable
            - *history
            - *stream
            - &queue github.com/leveret-mq/leveret/internal/core/queue
            - &events github.com/leveret-mq/leveret/internal/core/events
            - &alarm github.com/leveret-mq/leveret/internal/core/alarm
        core/session:
          files: ["${base-path}/internal/core/session/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *shutdown
            - &auth github.com/leveret-mq/leveret/internal/core/auth
            - *spec
            - *durable
            - *stream
            - *queue
            - *events
            - *alarm
            - &topology github.com/leveret-mq/leveret/internal/core/topology
        core/pubsub:
          files: ["${base-path}/internal/core/pubsub/**", "!$test"]
          <<: *only-these
          allow: [*base, *auth, *spec, *durable, *queue, *events, *topology, github.com/leveret-mq/leveret/internal/core/session]
        core/admin:
          files: ["${base-path}/internal/core/admin/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *vfs
            - *catalog
            - *shutdown
            - *auth
            - *spec
            - *durable
            - *queue
            - *events
            - *alarm
            - *topology
            - github.com/leveret-mq/leveret/internal/core/bridges
            - github.com/leveret-mq/leveret/internal/core/members
            - github.com/leveret-mq/leveret/internal/core/session

        cluster:
          files: ["${base-path}/internal/cluster/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *core
            - github.com/leveret-mq/leveret/internal/storage/
            - &cluster github.com/leveret-mq/leveret/internal/cluster
        protocol:
          files: ["${base-path}/internal/protocol/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *core
            - &protocol github.com/leveret-mq/leveret/internal/protocol/
            - &proto github.com/leveret-mq/leveret/proto/
        codecs:
          files: ["${base-path}/internal/protocol/{amqp,amqp10,mqtt,native,stomp}/*.go", "!$test"]
          deny:
            - {pkg: net$, desc: the driver owns the socket}
            - {pkg: sync, desc: a codec takes no lock}
            - {pkg: github.com/leveret-mq/leveret/internal/protocol/socket, desc: the driver owns the socket}
        bridge:
          files: ["${base-path}/internal/bridge/**", "!$test"]
          <<: *only-these
          allow: [*base, *core, *protocol]
        management:
          files: ["${base-path}/internal/management/**", "!$test"]
          <<: *only-these
          allow:
            - *base
            - *core
            - &management github.com/leveret-mq/leveret/internal/management/
        oauth:
          files: ["${base-path}/internal/oauth/**", "!$test"]
          <<: *only-these
          allow: [*base, *auth, *spec]
        server:
          files: ["${base-path}/internal/server/**", "!$test"]
          <<: *only-these
          allow: [*base, *vfs, *backup, *core, *cluster, *protocol, *management, github.com/leveret-mq/leveret/internal/bridge]

        # A program that uses the client builds no part of the broker.
        client:
          files: ["${base-path}/client/**", "!$test"]
          <<: *only-these
          allow:
            - *proto
            - github.com/leveret-mq/leveret/internal/protocol/native/frame$
        what the client imports:
          files: ["${base-path}/proto/**", "${base-path}/internal/protocol/native/frame/**", "!$test"]
          <<: *only-these

        all but tests:
          files: ["!$test", "!${base-path}/internal/testkit/**", "!${base-path}/internal/storage/vfs/sim/**"]
          list-mode: lax
          deny:
            - pkg: github.com/leveret-mq/leveret/internal/testkit
              desc: it is only for tests
            - pkg: github.com/leveret-mq/leveret/internal/storage/vfs/sim
              desc: it is only for tests
    forbidigo:
      forbid:
        - pattern: ^store\.
          msg: in the core, only durable, queue and stream work with the store
    errcheck:
      exclude-functions:
        # A failed write to a terminal or an HTTP client has nobody to tell.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # A socket's Close says nothing about its data. A file's does.
        - (net.Conn).Close
        - (net.Listener).Close
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
  exclusions:
    generated: strict
    rules:
      # Tests close what they opened only to tidy up.
      - path: _test\.go$
        linters: [errcheck]
        text: \.Close` is not checked
      # Tests join only a few short strings.
      - path: _test\.go$
        linters: [modernize]
        text: ^stringsbuilder
      # The rest of the core may name two of the store's types, to pass them on.
      - linters: [forbidigo]
        text: "`store\\.(Entry|Options)`"
      - linters: [forbidigo]
        path-except: ^internal/core/
      - linters: [forbidigo]
        path: ^internal/core/(durable|queue|stream)/|_test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/leveret-mq/leveret]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
