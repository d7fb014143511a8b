# The fake node daemon, to run inside a cluster. On Linux, from the root of the repository:
#   ci/package && docker build -f manifests/daemon/Dockerfile -t kubegale dist
FROM scratch
ADD kubegale-*-linux-gnu.tar.gz /
USER 65532:65532
ENTRYPOINT ["/kubegale"]
