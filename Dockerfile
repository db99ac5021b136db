FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /vendloop . && mkdir -p /root-of-image && mkdir -m 1777 /root-of-image/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /vendloop /vendloop
# Statements are spooled to /tmp.
COPY --from=build /root-of-image/ /
USER 65532:65532
ENV VENDLOOP_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/vendloop"]
CMD ["serve"]
