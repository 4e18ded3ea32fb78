---
# A Job that starts only on a node that passes the pre-flight.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - name: preflight
          image: registry.example.org/gpufleet-preflight
          args: [--execution]
          # The same GPUs then go to the job, so they are counted once.
          resources:
            limits: {nvidia.com/gpu: 8}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: faults, mountPath: /run/gpufleet/faults}
      containers:
        - name: train
          image: registry.example.org/train
          resources:
            limits: {nvidia.com/gpu: 8}
      volumes:
        # Whoever can write here can report a fault on the node, so allow it only to workloads that you trust.
        - name: faults
          hostPath: {path: /run/gpufleet/faults, type: DirectoryOrCreate}
