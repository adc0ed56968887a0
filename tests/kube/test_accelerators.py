"""Which resources count towards `total.accelerators`."""

import pytest

ACCELERATORS = """
nvidia.com/gpu nvidia.com/gpu.shared nvidia.com/mig-1g.10gb nvidia.com/a100-80gb nvidia.com/L40S nvidia.com/large
nvidia.com/GH100_H100_SXM5_80GB nvidia.com/TU104GL_Tesla_T4 nvidia.com/NVIDIA_A10-12Q amd.com/mi300x amd.com/cpx_nps4
example.com/h200 example.com/t4 example.com/GPU coreweave.com/gpu gpu.intel.com/i915 google.com/tpu
cloud-tpus.google.com/v3 aws.amazon.com/neuroncore habana.ai/gaudi huawei.com/Ascend910 cambricon.com/mlu370
hygon.com/dcunum graphcore.ai/ipu qualcomm.com/qaic furiosa.ai/rngd
"""
OTHERS = """
nvidia.com/hostdev nvidia.com/mlnxnics nvidia.com/roce_gdr nvidia.com/rdma_shared_device_a nvidia.com/sriov_rail0
nvidia.com/resibp24s0 nvidia.com/ib0 amd.com/vnic nvidia.com/gpumem nvidia.com/gpucores nvidia.com/priority
volcano.sh/vgpu-memory gpu.intel.com/millicores hygon.com/dcumem vpc.amazonaws.com/efa rdma/hca
networking.gke.io.networks/gpu-1 example.com/dongle example.com/output smarter-devices/fuse
"""


@pytest.mark.parametrize("name", (ACCELERATORS + OTHERS).split())
def test_a_cap_on_accelerators_counts_them_under_any_name(workspace, name):
    (workspace.root / "profiles").mkdir(exist_ok=True)
    (workspace.root / "profiles/all.yaml").write_text(
        "apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {name: prod}\nrules: [{field: total.accelerators, max: 2}]\n"
        "---\napiVersion: kubeply/v1\nkind: Task\nmetadata: {name: work}\ntype: Job\n"
        f"container: {{image: 'app:1', resources: {{limits: {{{name}: 3}}}}}}\n"
    )
    is_capped = "`total.accelerators` must be at most 2, but is 3" in workspace.run("render").stderr
    assert is_capped == (name in ACCELERATORS.split())
