# The two images of docs/install.md. A project's Dockerfile and Deployment work on either.
#
#     docker build --tag understudy:0.1.0 .
#     docker build --tag understudy:0.1.0-drop-in --target drop-in .
#     docker build --output dist --target binary .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
ARG UNDERSTUDY_COMMIT=unknown
# Packed relocations save 2 MB of memory, and need glibc 2.36.
RUN cargo rustc --release --locked --bin understudy -- \
    -C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs \
 && mv target/release/understudy / && rm -r target
# The notices of the crates and the C library that are linked in.
RUN find "$CARGO_HOME"/registry/src /usr/share/doc/libc6/copyright /usr/share/common-licenses/LGPL-2.1 -type f \
      -regextype posix-extended -iregex '.*/(licen[cs]e|copying|copyright|notice|lgpl)[^/]*' ! -name '*.rs' >/tmp/notices \
 && tar -czf /third-party-licences.tar.gz --transform 's|.*/registry/src/[^/]*/||' --files-from /tmp/notices

FROM scratch AS binary
COPY --from=build /understudy /third-party-licences.tar.gz /


# Lays out what both images have in /common, and the rest of the slim one in /slim.
FROM debian:bookworm-slim AS files
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN apt-get update && apt-get install --yes --no-install-recommends busybox-static ca-certificates tini tzdata

# The home belongs to group 0, which is all that an arbitrary user on OpenShift can count on.
WORKDIR /common
RUN mkdir -p etc/ansible opt/ansible/.ansible/tmp \
 && chown -R 1001:0 opt/ansible && chmod -R 775 opt/ansible \
 && echo 'localhost ansible_connection=local' >etc/ansible/hosts \
 && printf '%s\n' '[defaults]' 'roles_path = /opt/ansible/roles' 'library = /usr/share/ansible/openshift' \
      >etc/ansible/ansible.cfg
COPY LICENSE usr/share/doc/understudy/
COPY --from=build /third-party-licences.tar.gz usr/share/doc/understudy/
COPY watches.yaml usr/share/understudy/backup/
COPY roles/ usr/share/understudy/backup/roles/
RUN chmod -R a+rX usr

WORKDIR /slim
RUN mkdir -p etc usr/bin && mkdir -m 1777 tmp && ln -s usr/bin bin \
 && cp /bin/busybox usr/bin/ \
 && for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "usr/bin/$applet"; done \
 && tar -c -C / --exclude=posix --exclude=right etc/ssl/certs/ca-certificates.crt usr/share/zoneinfo \
      usr/share/doc/busybox-static/copyright usr/share/doc/ca-certificates/copyright | tar -x \
 && ln -s /usr/share/zoneinfo/UTC etc/localtime \
 && printf '%s\n' 'root:x:0:0::/:/bin/sh' 'ansible:x:1001:0::/opt/ansible:/bin/false' >etc/passwd \
 && echo 'root:x:0:' >etc/group


# On the base of ansible-operator's own image, since projects install RPMs in it. Older releases of that image had
# dnf, yum and pip, and many Dockerfiles still call them. The base lists tzdata as installed but lacks its files.
FROM redhat/ubi9-minimal AS drop-in
RUN microdnf update -y && microdnf install -y python3.12 python3.12-pip tzdata yum \
 && microdnf reinstall -y tzdata && microdnf clean all
RUN ln -s /usr/bin/python3.12 /usr/local/bin/python3 \
 && ln -s /usr/bin/pip3.12 /usr/local/bin/pip3 && ln -s pip3 /usr/local/bin/pip \
 && pip3 install --no-cache-dir ansible-core==2.18.19 kubernetes==33.1.0 \
 && echo 'ansible:x:1001:0::/opt/ansible:/sbin/nologin' >>/etc/passwd \
 && ln -s understudy /usr/local/bin/ansible-operator
COPY --from=files /usr/bin/tini-static /tini
COPY --from=files /usr/share/doc/tini/copyright /usr/share/doc/tini/
COPY --from=files /common/ /
COPY --from=build /understudy /usr/local/bin/
ENV HOME=/opt/ansible USER_NAME=ansible USER_UID=1001
WORKDIR /opt/ansible
USER 1001
ENTRYPOINT ["/tini", "--", "/usr/local/bin/ansible-operator", "run", "--watches-file=./watches.yaml"]


# Last, and so the default. It needs no tini: as process 1 the operator reaps orphans itself.
FROM scratch AS slim
COPY --from=files /slim/ /
COPY --from=files /common/ /
COPY --from=build /understudy /usr/local/bin/
ENV HOME=/opt/ansible USER_NAME=ansible USER_UID=1001 PATH=/usr/local/bin:/usr/bin
WORKDIR /opt/ansible
USER 1001
ENTRYPOINT ["/usr/local/bin/understudy", "run"]
