# `container` goes to the predictor's `model`, and KServe's runtime for the format supplies the rest.
apiVersion: kubeply/v1
kind: Task
metadata: {name: serve-click-model}
type: InferenceService
clusters: [dev]
uses: [search]
container:
  image: ${{ vars.registry }}/tools/xgbserver:v0.20.0 # the runtime's own image, from our registry
roles:
  predictor:
    minReplicas: 1
    maxReplicas: 3
    model:
      modelFormat: {name: xgboost}
      storageUri: ${{ vars.bucket }}/search/train-click-model
