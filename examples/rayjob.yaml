# A KubeRay job: kubectl apply -f rayjob.yaml. This example has not been run.
# Build the image from this project with `pip install .`. The secret psiforge-s3 holds
# AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and KubeRay makes the cluster's token.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: psiforge-paper
spec:
  entrypoint: psiforge run --preset paper
  backoffLimit: 2  # the same command continues
  shutdownAfterJobFinishes: true
  runtimeEnvYAML: |
    env_vars:
      PSIFORGE_HOME: s3://psiforge/runs
      AWS_DEFAULT_REGION: us-east-1
      # The service's full name: MLflow refuses a short one, such as mlflow, with status 403.
      MLFLOW_TRACKING_URI: http://mlflow.default.svc.cluster.local:5000
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - &node
              name: ray
              image: psiforge:0.1.0
              env: [{name: RAY_USAGE_STATS_ENABLED, value: "0"}]
              envFrom: [{secretRef: {name: psiforge-s3}}]
              resources:
                limits: {cpu: "8", memory: 16Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers: [*node]
