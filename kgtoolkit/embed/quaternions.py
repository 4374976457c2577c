"""The quaternion product, which the operators of k = 3 and k = 4 use."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..arrays import Floats
from ..rules.compiling import kernel, step


def hamilton_product(left: Any, right: Any) -> tuple[Any, Any, Any, Any]:
    """The real, i, j and k parts of a product, from those of its factors. A part is a number or a tensor."""
    a, b, c, d = left
    e, f, g, h = right
    real = a * e - b * f - c * g - d * h
    i = a * f + b * e + c * h - d * g
    j = a * g - b * h + c * e + d * f
    k = a * h + b * g - c * f + d * e
    return real, i, j, k


def multiply(left: Tensor, right: Tensor, *, conjugate_left: bool = False) -> Tensor:
    """The products of two tensors of one shape, whose last axis holds the four parts."""
    left_sign = -1.0 if conjugate_left else 1.0
    if left.is_cpu and not torch.compiler.is_compiling():
        return _OnePassProduct.apply(left, right, left_sign)
    real, *imaginary = left.unbind(-1)
    if conjugate_left:
        imaginary = [-part for part in imaginary]
    return torch.stack(hamilton_product((real, *imaginary), right.unbind(-1)), dim=-1)


class _OnePassProduct(torch.autograd.Function):
    """Part by part, torch takes some 30 passes over memory for a product and 60 for its gradients. This takes 1 and 2.

    A sign of -1 conjugates a factor.
    """

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, left_sign: float) -> Tensor:
        context.save_for_backward(left, right)
        context.left_sign = left_sign
        return _product(left, left_sign, right, 1.0)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        left, right = context.saved_tensors
        gradient = gradient.contiguous()
        if context.left_sign > 0:
            of_left = _product(gradient, 1.0, right, -1.0)
        else:
            of_left = _product(right, 1.0, gradient, -1.0)  # the conjugate of the line above
        return of_left, _product(left, -context.left_sign, gradient, 1.0), None


def _product(left: Tensor, left_sign: float, right: Tensor, right_sign: float) -> Tensor:
    product = left.new_empty(left.shape)
    lefts, rights, products = (tensor.detach().reshape(-1).numpy() for tensor in (left, right, product))
    _fill_products(lefts, np.float32(left_sign), rights, np.float32(right_sign), products)
    return product


_hamilton_step = step(hamilton_product)


@kernel
def _fill_products(
    lefts: Floats, left_sign: np.float32, rights: Floats, right_sign: np.float32, products: Floats
) -> None:
    for number in range(len(products) // 4):
        at = 4 * number
        parts = _hamilton_step(_parts(lefts, at, left_sign), _parts(rights, at, right_sign))
        products[at], products[at + 1], products[at + 2], products[at + 3] = parts


@step
def _parts(quaternions: Floats, at: int, sign: np.float32) -> tuple[float, float, float, float]:
    return quaternions[at], sign * quaternions[at + 1], sign * quaternions[at + 2], sign * quaternions[at + 3]
