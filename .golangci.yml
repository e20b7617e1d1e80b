version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    # Imports point one way, from the last of these layers to the first. Tests may import anything.
    depguard:
      rules:
        ground:
          list-mode: lax
          files: ["**/internal/clock/**", "**/internal/column/**", "**/internal/keystore/**", "**/internal/localpath/**", "**/internal/sql/**", "**/internal/state/**", "**/internal/suggest/**", "**/internal/types/**", "**/internal/warnings/**", "**/internal/wording/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl, desc: "these packages know nothing else"}
          allow:
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
        contract:
          list-mode: lax
          files: ["**/connector/*.go", "**/internal/commit/**", "**/internal/refuse/**", "**/internal/rowfault/**", "**/internal/settings/**", "**/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "the contract and the protocol know no SQL and no connector"}
          allow:
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
        formats:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "a format knows only bytes and columns"}
          allow:
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/format
            - github.com/pawl-sql/pawl/internal/keystore
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
        ytsaurus-protocol:
          list-mode: lax
          files: ["**/internal/yt/**", "!**/internal/yt/yttest/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "the protocol knows no engine"}
          allow:
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/store
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
            - github.com/pawl-sql/pawl/internal/yt/
        connectors:
          list-mode: lax
          files: ["**/internal/connectors/**", "!**/internal/connectors/contract/**", "!**/internal/connectors/*/*test/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "a connector knows neither the planner nor another connector"}
          allow:
            - github.com/pawl-sql/pawl/internal/clock
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/connectors/scratch
            - github.com/pawl-sql/pawl/internal/connectors/seek
            - github.com/pawl-sql/pawl/internal/connectors/tlsoptions
            - github.com/pawl-sql/pawl/internal/format
            - github.com/pawl-sql/pawl/internal/keystore
            - github.com/pawl-sql/pawl/internal/localpath
            - github.com/pawl-sql/pawl/internal/refuse
            - github.com/pawl-sql/pawl/internal/rowfault
            - github.com/pawl-sql/pawl/internal/store
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
            - github.com/pawl-sql/pawl/internal/wording
            - github.com/pawl-sql/pawl/internal/yt/
        operators:
          list-mode: lax
          files: ["**/internal/expr/**", "**/internal/operator/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "an operator knows no SQL text, plan or connector"}
          allow:
            - github.com/pawl-sql/pawl/internal/clock
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/expr
            - github.com/pawl-sql/pawl/internal/operator
            - github.com/pawl-sql/pawl/internal/rowfault
            - github.com/pawl-sql/pawl/internal/state
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
        planner:
          list-mode: lax
          files: ["**/internal/plan/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "the planner knows no connector by name, and runs nothing"}
          allow:
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/expr
            - github.com/pawl-sql/pawl/internal/operator
            - github.com/pawl-sql/pawl/internal/refuse
            - github.com/pawl-sql/pawl/internal/settings
            - github.com/pawl-sql/pawl/internal/sql
            - github.com/pawl-sql/pawl/internal/suggest
            - github.com/pawl-sql/pawl/internal/types
            - github.com/pawl-sql/pawl/internal/wording
        runtime:
          list-mode: lax
          files: ["**/internal/run/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal, desc: "the runtime knows no connector by name, and no engine"}
          allow:
            - github.com/pawl-sql/pawl/internal/clock
            - github.com/pawl-sql/pawl/internal/column
            - github.com/pawl-sql/pawl/internal/commit
            - github.com/pawl-sql/pawl/internal/expr
            - github.com/pawl-sql/pawl/internal/format/json
            - github.com/pawl-sql/pawl/internal/operator
            - github.com/pawl-sql/pawl/internal/plan
            - github.com/pawl-sql/pawl/internal/run
            - github.com/pawl-sql/pawl/internal/settings
            - github.com/pawl-sql/pawl/internal/state
            - github.com/pawl-sql/pawl/internal/types
            - github.com/pawl-sql/pawl/internal/warnings
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "**/internal/fixture/**", "**/internal/monitor/**", "**/internal/results/**", "!$test"]
          deny:
            - {pkg: github.com/pawl-sql/pawl/internal/cli, desc: "the engine does not know who calls it"}
            - {pkg: github.com/pawl-sql/pawl/internal/shell, desc: "the engine does not know who calls it"}
            - {pkg: github.com/pawl-sql/pawl/internal/verify, desc: "the engine does not know who calls it"}
            - {pkg: github.com/pawl-sql/pawl/internal/web, desc: "the engine does not know who calls it"}
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
