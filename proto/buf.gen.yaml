version: v2
plugins:
  # The plugin comes from the protobuf module in go.mod, so that the generated
  # code and its runtime are always of one version.
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: leveretpb
    opt: paths=source_relative
