ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM $BASE AS build
WORKDIR /source
RUN python3 -m venv --without-pip /opt/facecue && python3 -m venv /opt/installer
ENV PIP_NO_CACHE_DIR=1 PIP_PYTHON=/opt/facecue/bin/python

# The image serves and detects, so it leaves out the libraries that only train and plot.
COPY pyproject.toml .
RUN python3 -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
      | grep -vE '^(scikit-learn|scipy|matplotlib)\b' > requirements.txt \
    && /opt/installer/bin/pip install -r requirements.txt \
    && find /opt/facecue -type d -name tests -prune -exec rm -r {} +

COPY . .
RUN /opt/installer/bin/pip install --no-deps .


FROM $BASE
COPY --from=build /opt/facecue /opt/facecue
# Like /tmp, these let any user make files of their own, so that the container can run as any.
RUN useradd --uid 1000 --no-create-home facecue \
    && mkdir --mode 1777 /credentials /connection /output
USER 1000
ENV PATH=/opt/facecue/bin:$PATH PYTHONUNBUFFERED=1 \
    HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba XDG_CONFIG_HOME=/credentials
EXPOSE 50000
ENTRYPOINT ["facecue"]
CMD ["serve", "--listen", "0.0.0.0:50000"]
