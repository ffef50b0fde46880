"""Layers that equal torch's own, and take a quicker way through a large float32 batch on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

_LARGE_BATCH = 1024
_WIDE = 32
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_IMAGES = 16  # With fewer and one thread, torch does not hand a convolution to oneDNN.


class Linear(nn.Linear):
    """As a 1 x 1 convolution the product runs in oneDNN, which beats MKL with AVX-512 and loses to it with AVX2."""

    def forward(self, input: Tensor) -> Tensor:
        if not (_HAS_AVX512 and _is_large(input)) or len(input) % _IMAGES or min(self.weight.shape) < _WIDE:
            return super().forward(input)
        images = input.reshape(_IMAGES, -1, 1, self.in_features).permute(0, 3, 1, 2)
        products = nn.functional.conv2d(images, self.weight[..., None, None], self.bias)
        return products.permute(0, 2, 3, 1).flatten(0, 2)


class Tanh(nn.Module):
    """For use between two `Linear` layers: it overwrites its input, and the gradient that comes back."""

    def forward(self, input: Tensor) -> Any:
        return _TanhBySigmoid.apply(input) if _is_large(input) else input.tanh()


class _TanhBySigmoid(torch.autograd.Function):
    """tanh(x) = 2 sigmoid(2x) - 1, and torch's sigmoid is several times as fast as its tanh."""

    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        output = input.detach().mul_(2).sigmoid_().mul_(2).sub_(1)
        ctx.save_for_backward(output)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        [gradient] = gradients
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors, grad_input=gradient)


def _is_large(batch: Tensor) -> bool:
    return len(batch) >= _LARGE_BATCH and batch.is_cpu and batch.dtype == torch.float32 and batch.ndim == 2
