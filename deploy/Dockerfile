# Built by deploy/build-image, which downloads the pinned packages and the models: no step here uses the network.
# The base needs glibc 2.36 or later, libstdc++ and Python 3.14.
ARG BASE=python:3.14-slim-bookworm

FROM ${BASE} AS runtime
# "mediapipe" in an image without dlib's landmark model.
ARG LANDMARKS=dlib
ENV PATH=/opt/tinct/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    MALLOC_ARENA_MAX=2 \
    ORT_DISABLE_TELEMETRY=1 \
    PYTHONPATH=/opt/tinct/dependencies:/opt/tinct/packages \
    PYTHONPYCACHEPREFIX=/opt/tinct/bytecode \
    PYTHONUNBUFFERED=1 \
    TINCT_LANDMARKS=${LANDMARKS} \
    TINCT_MODELS_DIR=/opt/tinct/models
# Ordered from the least often changed to the most.
COPY dependencies /opt/tinct/dependencies
COPY models /opt/tinct/models
COPY examples /opt/tinct/examples
COPY bin /opt/tinct/bin
COPY packages /opt/tinct/packages

FROM runtime AS precompiled
RUN python3 --version | grep -F 'Python 3.14.' || { echo "BASE must have Python 3.14 as python3" >&2; exit 1; }
COPY precompile.py /tmp/
RUN mkdir /opt/tinct/kernels \
 && with-kernels python3 /tmp/precompile.py /opt/tinct/examples /opt/tinct/collections \
 && mkdir -p /out/models \
 && mv /tmp/tinct-kernels /out/kernels \
 && mv /opt/tinct/bytecode /opt/tinct/collections /out/ \
 && find /opt/tinct/models -type f -newer /opt/tinct/kernels -exec mv {} /out/models/ \; \
 && chmod -R a+rX /out

FROM runtime
COPY --from=precompiled /out /opt/tinct
ENV TINCT_LISTEN=0.0.0.0:50051 \
    TINCT_COLLECTIONS=/opt/tinct/collections
USER 10001:10001
EXPOSE 50051
ENTRYPOINT ["with-kernels", "tinct"]
CMD ["serve"]
