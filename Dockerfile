FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /image/usr/bin/leveret ./cmd/leveret \
 && install -d /image/usr/share/doc/leveret \
 && CGO_ENABLED=0 go run ./packaging -notices /image/usr/share/doc/leveret \
 && install -D -m 0644 /usr/share/doc/ca-certificates/copyright /image/usr/share/doc/ca-certificates/copyright \
 && install -d -m 1777 /image/tmp \
 && install -d -m 0700 -o 65532 -g 65532 /image/var/lib/leveret \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# guest cannot sign in from outside, so the first run needs LEVERET_ADMIN_USER and
# LEVERET_ADMIN_PASSWORD or LEVERET_ADMIN_PASSWORD_FILE.
# These are only defaults, so that a mounted settings file wins over them.
ENV LEVERET_DEFAULT_DATA_DIR=/var/lib/leveret
ENV LEVERET_DEFAULT_AMQP=0.0.0.0:5672
ENV LEVERET_DEFAULT_NATIVE=0.0.0.0:8888
ENV LEVERET_DEFAULT_HTTP=0.0.0.0:15672
VOLUME /var/lib/leveret
EXPOSE 5672 8888 15672
ENTRYPOINT ["/usr/bin/leveret"]
CMD ["serve"]
