# Replicas on one PostgreSQL. Push the image to your registry, name it below, and then:
#
#     kubectl create secret generic mrfd \
#         --from-literal=api-key=$(openssl rand -hex 24) --from-literal=password=$(openssl rand -hex 24)
#     kubectl apply -f deploy/kubernetes.yaml
#
# With a database of your own, change MRFD_DATABASE and leave out the last two objects.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mrfd
spec:
  replicas: 2
  selector:
    matchLabels: {app: mrfd}
  template:
    metadata:
      labels: {app: mrfd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mrfd
          image: mrfd:0.1.0
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: MRFD_DATABASE
              value: postgresql://mrfd@mrfd-database/mrfd
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: mrfd, key: password}
            - name: MRFD_API_KEY
              valueFrom:
                secretKeyRef: {name: mrfd, key: api-key}
          # The number of workers and the memory budget follow these limits.
          resources:
            limits: {cpu: "2", memory: 4Gi}
          livenessProbe:
            httpGet: {path: /health, port: http}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 3
          # A pod gets requests for a moment after it is told to stop, until the service has dropped it.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: mrfd
spec:
  selector: {app: mrfd}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mrfd-database
spec:
  serviceName: mrfd-database
  selector:
    matchLabels: {app: mrfd-database}
  template:
    metadata:
      labels: {app: mrfd-database}
    spec:
      containers:
        - name: postgres
          image: postgres:15
          env:
            - {name: POSTGRES_USER, value: mrfd}
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: mrfd, key: password}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=mrfd]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: mrfd-database
spec:
  clusterIP: None
  selector: {app: mrfd-database}
  ports:
    - {name: postgresql, port: 5432}
