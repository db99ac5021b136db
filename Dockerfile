FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /vendloop .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /vendloop /vendloop
USER 65532:65532
ENV VENDLOOP_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/vendloop"]
CMD ["serve"]
