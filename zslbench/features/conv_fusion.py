"""Fuse a traced network's convolutions with the additions and ReLUs after them, for oneDNN.

Eager convolutions reorder their weights at every call, and each elementwise operation takes
another pass over the activations.
"""

import copy
import operator

import torch
from torch import Tensor, fx, nn
from torch.fx.passes.shape_prop import ShapeProp


class FusedConv2d(nn.Module):
    """Computes `conv(images) + residual`, and then a ReLU if `has_relu`, in one kernel."""

    def __init__(self, conv: nn.Conv2d, input_shape: torch.Size, has_relu: bool) -> None:
        """Pack the weights of `conv` in the layout that is fastest for `input_shape`."""
        super().__init__()
        geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        pack_weight = torch.ops.mkldnn._reorder_convolution_weight
        weight = pack_weight(conv.weight.detach(), *geometry, input_shape)
        self._arguments = (weight, conv.bias, *geometry)
        self._has_relu = has_relu

    def forward(self, images: Tensor, residual: Tensor | None = None) -> Tensor:
        activation = "relu" if self._has_relu else "none"
        if residual is None:
            return _convolve(images, *self._arguments, activation, [], "")
        return _convolve(images, residual, *self._arguments, "add", 1, activation, [], "")


@torch.no_grad()
def fuse_convolutions(network: fx.GraphModule, images: Tensor) -> fx.GraphModule:
    """Return an equivalent network for inference in float32 on a CPU. `network` is unchanged.

    Args:
        network: A traced network on the CPU.
        images: A typical input, of shape (batch, 3, height, width).
    """
    fused = fx.GraphModule(network, copy.deepcopy(network.graph))
    ShapeProp(fused).propagate(images)
    graph = fused.graph
    for node in graph.nodes:
        if type(_get_module(node)) is nn.Identity:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
    for node in graph.nodes:
        conv = _get_module(node)
        if type(conv) is nn.Conv2d and _has_explicit_zero_padding(conv):
            _replace_convolution(fused, node, conv)
    fused.recompile()
    return fused


def _replace_convolution(network: fx.GraphModule, node: fx.Node, conv: nn.Conv2d) -> None:
    """Replace `node`, and any addition and ReLU that alone read its output, by a `FusedConv2d`."""
    chain, inputs = [node], node.all_input_nodes
    # In torch 2.11, the kernel with an addition fails if its output is 1 × 1.
    has_many_pixels = _get_shape(node)[2:].numel() > 1
    if has_many_pixels and (user := _get_only_user(node)) and user.target is operator.add:
        residuals = [other for other in user.all_input_nodes if other is not node]
        if list(map(_get_shape, residuals)) == [_get_shape(node)]:
            chain.append(user)
            inputs = [*inputs, *residuals]
    user = _get_only_user(chain[-1])
    has_relu = False
    if user and type(_get_module(user)) is nn.ReLU:
        chain.append(user)
        has_relu = True

    name = f"fused_{node.name}"
    network.add_module(name, FusedConv2d(conv, _get_shape(inputs[0]), has_relu))
    with network.graph.inserting_before(chain[-1]):
        replacement = network.graph.call_module(name, tuple(inputs))
    chain[-1].replace_all_uses_with(replacement, propagate_meta=True)
    for replaced in reversed(chain):
        network.graph.erase_node(replaced)


def _convolve(*arguments: object) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._convolution_pointwise(*arguments)
    return outputs


def _get_module(node: fx.Node) -> nn.Module | None:
    network = node.graph.owning_module
    if node.op != "call_module" or network is None:
        return None
    return network.get_submodule(str(node.target))


def _get_only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _get_shape(node: fx.Node) -> torch.Size:
    """Return the shape that `ShapeProp` recorded. That of a number is empty."""
    return getattr(node.meta.get("tensor_meta"), "shape", torch.Size())


def _has_explicit_zero_padding(conv: nn.Conv2d) -> bool:
    return conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
