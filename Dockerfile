ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM $BASE AS build
WORKDIR /source
RUN python3 -m venv --without-pip /opt/facecue && python3 -m venv /opt/installer
ENV PIP_NO_CACHE_DIR=1 PIP_PYTHON=/opt/facecue/bin/python

# The image serves and detects, with every profile. Name more extras to train or evaluate in it.
ARG EXTRAS=papers
COPY . .
RUN /opt/installer/bin/pip install ".[$EXTRAS]" \
    && find /opt/facecue -type d -name tests -prune -exec rm -r {} +


FROM $BASE
COPY --from=build /opt/facecue /opt/facecue
# Like /tmp, these let any user make files of their own, so that the container can run as any.
RUN useradd --uid 1000 --no-create-home facecue \
    && mkdir --mode 1777 /credentials /connection /output
USER 1000
ENV PATH=/opt/facecue/bin:$PATH PYTHONUNBUFFERED=1 ORT_DISABLE_TELEMETRY=1 \
    HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba XDG_CONFIG_HOME=/credentials
EXPOSE 50000
ENTRYPOINT ["facecue"]
CMD ["serve", "--listen", "0.0.0.0:50000"]
