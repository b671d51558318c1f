FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package evenkeel-cli

FROM debian:bookworm-slim
# The system's authorities, for a store whose certificate is checked against them.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/evenkeel /usr/local/bin/evenkeel
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["/usr/local/bin/evenkeel"]
# This needs EVENKEEL_STORE, and a token mounted at that path.
CMD ["serve", "--listen", "0.0.0.0:7420", "--token-file", "/run/secrets/evenkeel/token"]
