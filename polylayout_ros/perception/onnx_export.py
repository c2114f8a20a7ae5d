"""The torch network as one ONNX graph, for any number of images of any shape."""

import io
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from polylayout_ros.perception.network import PATCH, Network
from polylayout_ros.perception.weights import merged, trainable_network

OPSET = 18  # The first whose Resize can antialias.


class _FlatOutputs(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, level_from_camera: Tensor, intrinsics: Tensor) -> tuple[Tensor, ...]:
        tokens, prediction = self.network.tokens_and_prediction(images, level_from_camera, intrinsics)
        return tokens, *prediction[:-1], *prediction.maps


class _MultiHeadAttention(torch.autograd.Function):
    """ONNX Runtime's own operator, which never writes out the (N, N) scores. Tokens are (B, N, C), the bias (3C,)."""

    @staticmethod
    def forward(_: Any, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, heads: int) -> Tensor:
        parts = (torch.cat([query, key, value], dim=2) + bias).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(*parts.unbind()).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, bias: Any, heads: int) -> Any:
        mixed = graph.op("com.microsoft::MultiHeadAttention", query, key, value, bias, num_heads_i=heads)
        return mixed.setType(query.type())


class _FusedAttention(nn.Module):
    """In place of timm's Attention, whose export ONNX Runtime does not recognise."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        qkv, self.heads, self.proj = attention.qkv, attention.num_heads, attention.proj
        self.weights = nn.ParameterList(part.T.contiguous() for part in qkv.weight.chunk(3))
        self.bias = nn.Parameter(torch.zeros(qkv.out_features)) if qkv.bias is None else qkv.bias

    def forward(self, tokens: Tensor, **_: Any) -> Tensor:
        return self.proj(_MultiHeadAttention.apply(*(tokens @ part for part in self.weights), self.bias, self.heads))


def _fused(network: Network) -> Network:
    """The same function in fewer passes over the tokens."""
    from timm.models.vision_transformer import Block

    blocks: list[Any] = [module for module in network.modules() if isinstance(module, Block)]
    for block in blocks:
        for scale, layer in ((block.ls1, block.attn.proj), (block.ls2, block.mlp.fc2)):
            if not isinstance(scale, nn.Identity):
                layer.weight *= scale.gamma[:, None]
                layer.bias *= scale.gamma
        block.ls1 = block.ls2 = nn.Identity()
        block.attn = _FusedAttention(block.attn)
    return network


def export_network(weights: Path) -> bytes:
    """The graph has the inputs and outputs of `tokens_and_prediction`, in their order."""
    example = torch.zeros(2, 3 * PATCH, 5 * PATCH, 3, dtype=torch.uint8), torch.eye(3).repeat(2, 1, 1), torch.ones(2, 4)
    axes = {"images": [0, 1, 2], "level_from_camera": [0], "intrinsics": [0]}
    return traced(_FlatOutputs(_fused(merged(trainable_network(weights)))).eval(), example, axes)


def traced(module: nn.Module, example: tuple[Tensor, ...], free_axes: dict[str, list[int]]) -> bytes:
    """`free_axes` names every input, with the axes whose size may differ from the example's."""
    graph = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.register_custom_op_symbolic("aten::_upsample_bicubic2d_aa", _antialiased_bicubic, OPSET)
        # The TorchScript exporter, since it is the one that torch 2.5 has without further libraries.
        torch.onnx.export(
            module,
            example,
            graph,  # type: ignore[arg-type]
            input_names=list(free_axes),
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return graph.getvalue()


def _antialiased_bicubic(graph: Any, images: Any, size: Any, *_: Any) -> Any:
    """How timm resizes the position embedding, which the exporter does not know."""
    absent = graph.op("Constant", value_t=torch.tensor([]))
    kernel = {"mode_s": "cubic", "cubic_coeff_a_f": -0.5, "antialias_i": 1, "exclude_outside_i": 1}
    return graph.op("Resize", images, absent, absent, size, axes_i=[2, 3], **kernel)
