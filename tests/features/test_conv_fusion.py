"""Fused convolutions, against the eager network."""

import pytest
import timm
import torch
from torch import nn
from torch.fx.experimental.optimization import fuse

from zslbench.features.conv_fusion import FusedConv2d, fuse_convolutions

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="Needs oneDNN")


class UnusualNetwork(nn.Module):
    """Its additions broadcast, take a number, or read an output that has another reader."""

    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(3, 3, 3, padding=1, groups=3) for _ in range(4))
        self.convs.append(nn.Conv2d(3, 3, 3, padding="same"))
        self.convs.append(nn.Conv2d(3, 3, 3, padding=1, padding_mode="reflect"))
        self.relu = nn.ReLU()

    def forward(self, images):
        first, second, third, fourth, same, reflected = (conv(images) for conv in self.convs)
        outputs = [first + images.mean((2, 3), keepdim=True), second + 1, third + third]
        return torch.cat([*outputs, self.relu(fourth) - fourth, same, reflected])


def count_fused_calls(network):
    nodes = network.graph.find_nodes(op="call_module")
    return sum(type(network.get_submodule(node.target)) is FusedConv2d for node in nodes)


@pytest.mark.parametrize(
    ("create_network", "expected_count"),
    [(UnusualNetwork, 4), (lambda: timm.create_model("resnet10t", zero_init_last=False), 14)],
)
@torch.no_grad()
def test_fused_network_matches_eager_network(create_network, expected_count):
    torch.manual_seed(0)
    network = fuse(create_network().eval())
    images = torch.randn(3, 32, 32, 3).permute(0, 3, 1, 2)
    fused = fuse_convolutions(network, images[:2])
    torch.testing.assert_close(fused(images), network(images), atol=1e-5, rtol=1e-4)
    assert (count_fused_calls(fused), count_fused_calls(network)) == (expected_count, 0)
