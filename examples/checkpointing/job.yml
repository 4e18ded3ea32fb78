---
# First: kubectl create configmap train --from-file=train.py
# It also needs a ReadWriteMany PersistentVolumeClaim named checkpoints, which the hosts mount at /mnt/checkpoints.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  podFailurePolicy:
    rules:
      - action: Ignore # An eviction does not count against backoffLimit.
        onPodConditions:
          - type: DisruptionTarget
  template:
    metadata:
      annotations:
        gpufleet.io/class: checkpointable
        gpufleet.io/checkpoint: /mnt/checkpoints/train
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: python:3.13-slim
          command: [python3, /code/train.py, /mnt/checkpoints/train, --request-file=/gpufleet/checkpoint-request]
          resources:
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - name: code
              mountPath: /code
            - name: checkpoints
              mountPath: /mnt/checkpoints
            - name: gpufleet # No subPath: the kubelet would never update the file.
              mountPath: /gpufleet
      volumes:
        - name: code
          configMap:
            name: train
        - name: checkpoints
          persistentVolumeClaim:
            claimName: checkpoints
        - name: gpufleet
          downwardAPI:
            items:
              - path: checkpoint-request
                fieldRef:
                  fieldPath: metadata.annotations['gpufleet.io/checkpoint-request']
