local shared = import 'shared.json';

local byName(items) = { [item.name]: item for item in items };
local defaultEnv = byName(shared.container.env);

local manifest(cluster, clusterEnv, task) =
  local runFolder = { name: 'RUN_FOLDER', value: shared.runFolder + task.name };
  local container = shared.container {
    image: task.image,
    env: std.objectValues(clusterEnv { RUN_FOLDER: runFolder } + defaultEnv + byName(task.env)),
  };
  local template(own, pod={}) = {
    spec: cluster.pod + shared.pod + pod
          + (if shared.gpu in own.resources.limits then shared.gpuPod else {})
          + { containers: [container + own] },
  };
  local script(name) = { name: name, resources: task.resources, command: ['python', task.script] };
  local helper(name) = { name: name, resources: shared.helperResources };
  local once = { restartPolicy: 'Never' };
  {
    apiVersion: shared.apiVersions[task.kind],
    kind: task.kind,
    metadata: { name: task.name, namespace: cluster.namespace },
    spec:
      if task.kind == 'Job' then
        { template: template(script('main'), once) }
      else if task.kind == 'PyTorchJob' then
        local replica = { template: template(script('pytorch')) };
        {
          runPolicy: { backoffLimit: 2 },
          pytorchReplicaSpecs: { Master: replica { replicas: 1 }, Worker: replica { replicas: task.workers } },
        }
      else
        {
          entrypoint: 'python ' + task.script,
          shutdownAfterJobFinishes: true,
          submitterPodTemplate: template(helper('ray-job-submitter'), once),
          rayClusterSpec: {
            headGroupSpec: { rayStartParams: {}, template: template(helper('ray-head')) },
            workerGroupSpecs: [{
              groupName: 'worker',
              replicas: task.workers,
              rayStartParams: {},
              template: template({ name: 'ray-worker', resources: task.resources }),
            }],
          },
        },
  };

std.flattenArrays([
  local clusterEnv = byName(cluster.env);
  [manifest(cluster, clusterEnv, task) for task in import 'tasks.jsonnet']
  for cluster in import 'clusters.json'
])
