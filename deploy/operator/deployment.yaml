apiVersion: apps/v1
kind: Deployment
metadata:
  name: understudy-backup
  labels: {app.kubernetes.io/name: understudy-backup}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: understudy-backup}
  template:
    metadata:
      labels: {app.kubernetes.io/name: understudy-backup}
    spec:
      serviceAccountName: understudy-backup
      # Longer than --graceful-shutdown-timeout, so that the Lease is handed on.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: understudy:0.1.0
          workingDir: /usr/share/understudy/backup
          args:
            - --leader-elect
            - --leader-election-id=understudy-backup
            - --metrics-secure
            - --metrics-require-rbac
          env:
            - {name: UNDERSTUDY_IMAGE, value: "understudy:0.1.0"}
          ports:
            - {name: probes, containerPort: 6789}
            - {name: metrics, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
