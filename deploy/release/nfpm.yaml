# The Debian package. deb.go lays out its files in the folder root, and sets the variables.
# It has no maintainer scripts: the order in which a cluster restarts is for its operator to choose.
name: belay
version: ${VERSION}
version_schema: none
arch: ${ARCH}
maintainer: Belay maintainers <maintainers@users.noreply.belay.example>
section: devel
priority: optional
homepage: https://github.com/belay/belay
description: |-
  durable sessions for coding agents
  Belay keeps coding agents' conversations in a replicated log, to be steered
  from a browser, a terminal, an editor, a chat or a webhook.

  Installing this package starts and enables no service.
recommends: [ca-certificates, git]
suggests: [bash-completion]
contents:
  - {src: root/usr, dst: /usr, type: tree}
