"""Has Inductor make the kernels of attention with one query, as in decoding on a GPU.

There every step has a new number of keys, so PyTorch's operator would be captured each time. That
takes longer than the work, which is two sums over the cache.
"""

from typing import Any

import torch

_ATTENTION = (
    torch.nn.functional.scaled_dot_product_attention,
    torch.ops.aten.scaled_dot_product_attention.default,
)
_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


def attend_once(query: Any, key: Any, value: Any, mask: Any, scale: Any, dtype: Any) -> Any:
    real = torch.promote_types(dtype, torch.float32)
    if key.shape[1] != query.shape[1]:
        groups = query.shape[1] // key.shape[1]
        key, value = (each.repeat_interleave(groups, 1) for each in (key, value))
    scores = (query.to(real) * key.to(real)).sum(3).unsqueeze(2)
    scores = scores * (query.shape[3] ** -0.5 if scale is None else scale)
    if mask is not None:
        is_bool = mask.dtype == torch.bool
        scores = scores.masked_fill(~mask, -torch.inf) if is_bool else scores + mask
    # A query that may see no key gives zeros.
    weights = torch.ops.aten._safe_softmax(scores, 3)
    return (weights.transpose(2, 3) * value.to(real)).sum(2, keepdim=True).to(dtype)


def _example(node: Any) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def _is_one(extent: Any) -> bool:
    return type(extent) is int and extent == 1


def _is_decoding(node: Any, args: dict[str, Any]) -> bool:
    result, query, key, value = map(_example, (node, args["query"], args["key"], args["value"]))
    if not all(
        each is not None and each.is_cuda and each.ndim == 4 for each in (result, query, key, value)
    ):
        return False
    return (
        not (result.requires_grad or result.is_nested)
        and args.get("dropout_p", 0) == 0
        and args.get("is_causal", False) is False
        and _is_one(query.shape[2])
        and isinstance(key.shape[2], torch.SymInt)
        and str(key.shape[1]) == str(value.shape[1])
        and not (_is_one(query.shape[1]) and not _is_one(key.shape[1]))
    )


def expand_decoding(module: Any) -> None:
    """Rewrites a graph of Dynamo's or of `torch.export`."""
    for node in module.graph.nodes:
        if node.op != "call_function" or node.target not in _ATTENTION:
            continue
        args = dict(zip(_PARAMETERS, node.args, strict=False)) | dict(node.kwargs)
        if _is_decoding(node, args):
            tensors = (args.get(name) for name in _PARAMETERS[:4])
            node.target, node.kwargs = attend_once, {}
            node.args = (*tensors, args.get("scale"), _example(node).dtype)
            module.recompile()
