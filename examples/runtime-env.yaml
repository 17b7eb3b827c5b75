# ray job submit --runtime-env examples/runtime-env.yaml -- psiforge run
# Every node has psiforge installed. Keep credentials out of this file, since Ray logs it.
working_dir: examples  # your spaces, studies and networks; the job gets a temporary copy
env_vars:
  PSIFORGE_HOME: s3://psiforge/runs  # where results go, unless --out says otherwise
  AWS_ENDPOINT_URL: http://10.0.0.2:8333  # leave this out for Amazon's own S3
  AWS_DEFAULT_REGION: us-east-1
  MLFLOW_TRACKING_URI: http://10.0.0.2:5000
