version: "2"
run:
  build-tags: [integration, realdata, record]
linters:
  enable: [copyloopvar, errorlint, gocritic, intrange, modernize, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    errcheck:
      # Progress that cannot be shown must not stop the work, and a file that was only read, or a client, has nothing to lose.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close, os.RemoveAll, (*github.com/consort-fl/consort/client.Client).Close]
  exclusions:
    rules:
      # avo is meant to be imported with a dot, so that generators read like assembly.
      - text: dot.imports
        path: generate/
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/consort-fl/consort]
