# Build the base image in understudy's repository: docker build --tag __IMAGE__ .
FROM __IMAGE__

COPY __WATCHES__ ${HOME}/watches.yaml
COPY roles/ ${HOME}/roles/
