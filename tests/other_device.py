"""torch's `meta` device as a stand-in for a GPU: as strict about mixing devices, with no data."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
# CUDA takes the host's tensors in these.
MAY_MIX = {aten.copy_, aten._to_copy, aten.index, aten.index_put_, aten.index_put}


class StrictDevices(TorchDispatchMode):
    """Whatever is read from the device is zero."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords, name = keywords or {}, function.overloadpacket
        tensors = [each for each in tree_leaves((arguments, keywords)) if torch.is_tensor(each)]
        if not any(each.is_meta for each in tensors):
            return function(*arguments, **keywords)
        first = tensors[0]
        if name is aten._to_copy and keywords.get("device", first.device).type == "cpu":
            return torch.zeros(first.shape, dtype=keywords.get("dtype") or first.dtype)
        if name is aten.copy_ and first.is_cpu:
            return first.zero_()
        if name is aten._local_scalar_dense:
            return 0.0
        on_host = [each.shape for each in tensors if each.is_cpu and each.dim()]
        assert not on_host or (name in MAY_MIX and first.is_meta), f"{function} got {on_host}"
        return function(*arguments, **keywords)
