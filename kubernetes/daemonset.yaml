# profd on every Linux node. Set the image below, then: kubectl apply -f kubernetes/daemonset.yaml
# docs/reference/kubernetes.md says why each privilege is here.
apiVersion: v1
kind: Namespace
metadata:
  name: profd
  labels:
    # The other levels forbid hostPID and hostPath. Whoever may exec into these pods is root on their nodes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profd
  namespace: profd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: profd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: profd
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: profd
          image: localhost/profd:latest
          imagePullPolicy: IfNotPresent
          args:
            - --host-name=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SETUID, SETGID, KILL, SYS_NICE, IPC_LOCK]
            seccompProfile:
              type: RuntimeDefault
            # The default profile hides the processes that it does not confine, such as the node's own.
            appArmorProfile:
              type: Unconfined
            # Likewise where SELinux is on.
            seLinuxOptions:
              type: spc_t
          # The CPU request is all that it gets on a saturated node.
          # No CPU limit: a throttled reader loses samples, and cpu-budget bounds it already.
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              # Above the bounds on a symbol worker and two queries, as reaching it ends the whole container.
              memory: 7Gi
          startupProbe:
            exec:
              command: [profctl, status]
            periodSeconds: 10
            timeoutSeconds: 30
            failureThreshold: 30
          livenessProbe:
            exec:
              command: [profctl, status]
            periodSeconds: 60
            timeoutSeconds: 30
          volumeMounts:
            - {name: state, mountPath: /var/lib/profd}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: socket, mountPath: /run/profd}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Not the service's folder, which belongs to its user and outlasts its package.
        - {name: state, hostPath: {path: /var/lib/profd-pod, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
