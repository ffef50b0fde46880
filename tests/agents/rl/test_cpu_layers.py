import pytest
import torch
from torch import nn

from foliogym.agents.rl.cpu_layers import Linear, Tanh


@pytest.mark.parametrize("rows", [2048, 2050, 16])
def test_the_layers_and_their_gradients_equal_torchs_own(rows, monkeypatch):
    monkeypatch.setattr("foliogym.agents.rl.cpu_layers._HAS_AVX512", True)
    torch.manual_seed(0)
    ours, plain = (
        nn.Sequential(linear(40, 64), tanh(), linear(64, 64), tanh(), linear(64, 3))
        for linear, tanh in ((Linear, Tanh), (nn.Linear, nn.Tanh))
    )
    plain.load_state_dict(ours.state_dict())
    inputs = (5 * torch.randn(rows, 40)).requires_grad_()
    before = inputs.detach().clone()

    results = []
    for network in (ours, plain):
        outputs = network(inputs)
        results.append(
            (outputs, *torch.autograd.grad(outputs.square().mean(), [inputs, *network.parameters()]))
        )

    torch.testing.assert_close(*results, atol=2e-6, rtol=1e-4)
    assert inputs.equal(before)
