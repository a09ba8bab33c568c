# On a single node, a hostPath directory acts as a ReadWriteMany volume.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: shared
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  hostPath: {path: /var/lib/shared-volume}
