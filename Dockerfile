# The image for deploy/helm-drift. Build it on Linux, for this architecture:
#
#   scripts/package image
#   docker build --tag helm-drift .   # or podman build
#
# It holds the static binary and the certificate authorities, and no shell. It has no Helm either,
# so it cannot run `upgrade`, `diff` or `adopt`.
FROM scratch
LABEL org.opencontainers.image.title="helm-drift" \
      org.opencontainers.image.description="Finds and repairs what was changed by hand in a Helm release" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY dist/image/ /
ENV HOME=/tmp PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/helm-drift"]
CMD ["--help"]
