name: leveret
version: ${PACKAGE_VERSION}
arch: ${PACKAGE_ARCH}
platform: linux
section: net
maintainer: Leveret maintainers
description: |-
  Message broker for AMQP 0-9-1 clients
  Leveret takes the place of RabbitMQ on one node, and syncs each persistent
  message to disk before it confirms it.
depends: [passwd, init-system-helpers]
contents:
  - {src: "${PACKAGE_ROOT}/leveret", dst: /usr/bin/leveret, expand: true}
  - {src: "${PACKAGE_ROOT}/README.md", dst: /usr/share/doc/leveret/README.md, expand: true}
  - {src: "${PACKAGE_ROOT}/THIRD-PARTY-NOTICES.txt", dst: /usr/share/doc/leveret/THIRD-PARTY-NOTICES.txt, expand: true}
  - {src: "${PACKAGE_ROOT}/docs/*", dst: /usr/share/doc/leveret/docs, expand: true}
  - {src: packaging/debian/leveret.service, dst: /lib/systemd/system/leveret.service}
  - {src: packaging/debian/leveret.toml, dst: /etc/leveret/leveret.toml, type: config}
scripts:
  postinstall: packaging/debian/postinst
  preremove: packaging/debian/prerm
  postremove: packaging/debian/postrm
