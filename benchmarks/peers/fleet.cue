package benchmark

shared: _
clusters: [...]
tasks: {...}

manifests: [for cluster in clusters for task in tasks {
	let overridden = {for item in task.env {(item.name): true}}
	let base = {
		image:        task.image
		volumeMounts: shared.container.volumeMounts
		env: [
			for item in cluster.env if overridden[item.name] == _|_ {item},
			{name: "RUN_FOLDER", value: shared.runFolder + task.name},
			for item in shared.container.env if overridden[item.name] == _|_ {item},
			for item in task.env {item},
		]
	}
	let helperPod = cluster.pod & shared.pod
	let workerPod = {
		helperPod
		if task.resources.limits[shared.gpu] != _|_ {shared.gpuPod}
	}
	let helper = base & {resources: shared.helperResources}
	let worker = base & {resources: task.resources}
	let script = worker & {command: ["python", task.script]}

	apiVersion: shared.apiVersions[task.kind]
	kind:       task.kind
	metadata: {name: task.name, namespace: cluster.namespace}
	if task.kind == "Job" {
		spec: template: spec: workerPod & {restartPolicy: "Never", containers: [script & {name: "main"}]}
	}
	if task.kind == "PyTorchJob" {
		let pod = workerPod & {containers: [script & {name: "pytorch"}]}
		spec: runPolicy: backoffLimit: 2
		spec: pytorchReplicaSpecs: Master: {replicas: 1, template: spec: pod}
		spec: pytorchReplicaSpecs: Worker: {replicas: task.workers, template: spec: pod}
	}
	if task.kind == "RayJob" {
		spec: {
			entrypoint:               "python " + task.script
			shutdownAfterJobFinishes: true
			submitterPodTemplate: spec: helperPod & {
				restartPolicy: "Never"
				containers: [helper & {name: "ray-job-submitter"}]
			}
			rayClusterSpec: headGroupSpec: {
				rayStartParams: {}
				template: spec: helperPod & {containers: [helper & {name: "ray-head"}]}
			}
			rayClusterSpec: workerGroupSpecs: [{
				groupName: "worker"
				replicas:  task.workers
				rayStartParams: {}
				template: spec: workerPod & {containers: [worker & {name: "ray-worker"}]}
			}]
		}
	}
}]
