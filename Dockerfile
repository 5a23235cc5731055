# One image for the operator, the sidecar and evaluation Jobs.
# Behind a proxy that re-signs TLS, build with: --secret id=pip-ca,src=CA_BUNDLE
# Another base image needs Python 3.11 or later, pip, and libstdc++ for the detectors.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS package
COPY requirements/build.txt /tmp/build.txt
RUN --mount=type=secret,id=pip-ca \
    if [ -s /run/secrets/pip-ca ]; then export PIP_CERT=/run/secrets/pip-ca; fi \
    && python -m venv --without-pip /opt/judgeguard \
    && python -m venv --without-pip /opt/build \
    && python -m pip --python /opt/build/bin/python install --no-cache-dir --no-deps -r /tmp/build.txt
COPY . /src
RUN cd /src \
    && /opt/build/bin/hatchling build --target wheel \
    && python -m pip --python /opt/judgeguard/bin/python install --no-index --no-deps --no-compile dist/*.whl \
    && python -m compileall -q --invalidation-mode unchecked-hash /opt/judgeguard/lib

FROM ${BASE_IMAGE}
COPY requirements/runtime.txt /opt/judgeguard/requirements.txt
# Pods have a read-only root, so whatever is not compiled here is compiled again at every start. That includes
# the standard library, which the official image ships without bytecode.
# No pod fits a screen, so scikit-learn and what only it needs are left out.
RUN --mount=type=secret,id=pip-ca \
    if [ -s /run/secrets/pip-ca ]; then export PIP_CERT=/run/secrets/pip-ca; fi \
    && sed -i -E '/^(cloudpickle|joblib|narwhals|numpy|scikit-learn|scipy|threadpoolctl)==/d' \
        /opt/judgeguard/requirements.txt \
    && python -m venv --without-pip /opt/judgeguard \
    && python -m pip --python /opt/judgeguard/bin/python install --no-cache-dir --no-deps --no-compile \
        --only-binary :all: -r /opt/judgeguard/requirements.txt \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/judgeguard/lib \
    && python -m compileall -q -j 0 -x '/(tests?|lib2to3|site-packages)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=package /opt/judgeguard /opt/judgeguard
ENV PATH=/opt/judgeguard/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1 LANG=C.UTF-8
USER 65532:65532
ENTRYPOINT ["judgeguard"]
