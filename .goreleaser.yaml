# packaging/build runs this. With --host, it drops the lines marked "not for --host".
version: 2
project_name: remit

before:
  hooks:
    - go run ./packaging/stage {{ .Version }}

builds:
  - &remit
    id: remit
    main: ./cmd/remit
    binary: bin/remit
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0] # not for --host
    flags: [-trimpath] # not for --host
    ldflags: ["-s -w -X remit/internal/service.release={{ .Version }}"]
  # The two share a store, so they must be of one version.
  - <<: *remit
    id: remit-fleet
    main: ./cmd/remit-fleet
    binary: bin/remit-fleet

# An archive holds bin/ and share/, so that it can be unpacked into a prefix.
archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    builds_info: {owner: root, group: root}
    files:
      - {src: packaging/out/share, dst: share, info: {owner: root, group: root, mode: 0644}}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Arch }}"
    maintainer: The Remit authors <authors@remit.invalid>
    license: MIT
    section: devel
    priority: optional
    description: |-
      supervised coding jobs that end in a tested, reviewed change
      Remit runs a coding job in a supervised OpenCode process, in a private
      workspace. It checks the result's scope, runs your tests, has a separate
      reviewer judge it, and accepts only that exact tree.
    dependencies: [git]
    recommends: [bubblewrap, ripgrep, npm]
    bindir: /usr
    contents:
      - {src: packaging/out/share/remit, dst: /usr/share/remit, type: tree}
      - {src: packaging/out/share/doc/remit, dst: /usr/share/doc/remit, type: tree}
      - {src: LICENSE, dst: /usr/share/doc/remit/copyright}
      - {src: packaging/out/share/man/man1/remit.1.gz, dst: /usr/share/man/man1/}
      - {src: packaging/out/share/bash-completion/completions/remit, dst: /usr/share/bash-completion/completions/}
      - {src: packaging/out/share/zsh/site-functions/_remit, dst: /usr/share/zsh/vendor-completions/}
      - {src: packaging/out/share/fish/vendor_completions.d/remit.fish, dst: /usr/share/fish/vendor_completions.d/}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: '{{ envOrDefault "REMIT_VERSION" "0.0.0-snapshot" }}'

changelog:
  disable: true

release:
  disable: true
