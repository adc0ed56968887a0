apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: evalruns.ml.example.com}
spec:
  group: ml.example.com
  scope: Namespaced
  names: {kind: EvalRun, plural: evalruns}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [model]
              properties:
                model: {type: string}
                judge:
                  type: object
                  properties:
                    template: {type: object, x-kubernetes-preserve-unknown-fields: true}
                suites:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      replicas: {type: integer, minimum: 0}
                      pod: {type: object, x-kubernetes-preserve-unknown-fields: true}
