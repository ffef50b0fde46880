import pytest
import torch

from foliogym.envs.actions import LOGIT_SCALE, ActionMap


@pytest.mark.parametrize("lanes", [1, 50])
def test_weights_are_the_softmax_over_the_available_assets(lanes):
    actions = torch.rand(lanes, 6, generator=torch.Generator().manual_seed(0), dtype=torch.float64) * 4 - 2
    logits, available = LOGIT_SCALE * actions.clamp(-1, 1), (torch.arange(6) < 4).expand(lanes, 6)
    torch.testing.assert_close(ActionMap().targets(actions, None), logits.softmax(-1), rtol=1e-13, atol=0)
    masked = ActionMap().targets(actions, available)
    torch.testing.assert_close(masked[:, :4], logits[:, :4].softmax(-1), rtol=1e-13, atol=0)
    assert not masked[:, 4:].any() and not ActionMap().targets(actions, available & False).any()
