# The sidecar of Argo CD's repo server. Build it from the top of the repository:
#   docker build --file deploy/argocd/Dockerfile --tag registry.example.com/kubeply-argocd:0.2.0 .
# The official images hold an optimised Python.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY compiler compiler
COPY templates templates
# pip compiles the bytecode, which a read-only container could not do later.
RUN python -m venv /opt/kubeply \
    && /opt/kubeply/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/kubeply/bin/kubeply argocd plugin > plugin.yaml

FROM python:3.13-slim
COPY --from=build /opt/kubeply /opt/kubeply
COPY --from=build /source/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
ENV PATH=/opt/kubeply/bin:$PATH
# The official image ships the standard library without bytecode.
RUN python -m compileall -q -x /test/ /usr/local/lib/python3.13
USER 999
# Argo CD's own init container puts this program there.
ENTRYPOINT ["/var/run/argocd/argocd-cmp-server"]
