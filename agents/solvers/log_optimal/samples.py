"""Samples of days, of any sizes, laid out so that one batched product serves them all."""

from functools import cached_property

import torch
from torch import Tensor

TILE = 32
"""Each sample is cut into tiles of this many days. The last is padded with day 0, whose returns are 0."""


def room_on(device: torch.device) -> int:
    """Elements allowed in a working tensor: few on a CPU to stay in cache, many on a GPU to save launches."""
    if device.type == "cuda":
        return min(torch.cuda.get_device_properties(device).total_memory // 512, 2**27)
    return 2**20


def tiles_for(sizes: Tensor) -> Tensor:
    return (sizes + TILE - 1) // TILE


def batches(costs: Tensor, room: int) -> list[slice]:
    """Consecutive runs of items, each costing at most `room` and one item more."""
    ends = (costs.cumsum(0) // room).unique_consecutive(return_counts=True)[1].cumsum(0).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


class Samples:
    """Non-empty lists of days. Values by day are (tiles, TILE), and values by sample are (samples, ...)."""

    def __init__(self, days: Tensor, sizes: Tensor, owner: Tensor) -> None:
        self.days, self.sizes, self.owner = days, sizes, owner
        self.tiles = tiles_for(sizes)
        self._bounds = torch.nn.functional.pad(self.tiles.cumsum(0), (1, 0))

    @classmethod
    def cut_from(cls, pool: Tensor, starts: Tensor, sizes: Tensor) -> "Samples":
        """The samples `pool[start : start + size]`. The pool must run on for a tile after the last of them."""
        owner, place = _tile_places(tiles_for(sizes))
        days = pool.unfold(0, TILE, 1).index_select(0, starts[owner] + place * TILE)
        inside = torch.arange(TILE, device=pool.device) < (sizes[owner] - place * TILE).unsqueeze(1)
        return cls(days * inside, sizes, owner)

    def select(self, chosen: Tensor) -> tuple["Samples", Tensor]:
        """Some of the samples, and where their tiles are among these."""
        owner, place = _tile_places(self.tiles[chosen])
        tiles = self._bounds[chosen][owner] + place
        return Samples(self.days.index_select(0, tiles), self.sizes[chosen], owner), tiles

    @cached_property
    def real(self) -> Tensor:
        """1 for a sample's own days, and 0 for the padding."""
        return self.days.sign().double()

    def shares(self) -> Tensor:
        """Each day's weight in its sample's mean."""
        return self.real * self.spread(1 / self.sizes.double()).unsqueeze(1)

    def spread(self, by_sample: Tensor) -> Tensor:
        return by_sample.index_select(0, self.owner)

    def total(self, by_tile: Tensor) -> Tensor:
        # Unlike index_add, this adds in a fixed order on a GPU, so results repeat.
        return torch.segment_reduce(by_tile, "sum", offsets=self._bounds, unsafe=True)

    def mean(self, by_day: Tensor) -> Tensor:
        """The mean of values that are 0 on the padding."""
        return self.total(by_day.sum(1, keepdim=True)).squeeze(1) / self.sizes

    def weighted_rows(self, table: Tensor, by_day: Tensor) -> Tensor:
        """For each sample, the weighted sum of its days' rows of `table`: (samples, columns)."""
        starts = (self._bounds[:-1] * TILE).to(self.days.dtype)
        return torch.nn.functional.embedding_bag(
            self.days.view(-1), table, starts, mode="sum", per_sample_weights=by_day.view(-1)
        )

    def gather(self, by_asset: Tensor, assets: Tensor) -> Tensor:
        """From a table (assets, days), the values of each sample's own `assets`: (tiles, assets, TILE)."""
        rows = self.spread((assets * by_asset.shape[1]).to(self.days.dtype))
        places = rows.unsqueeze(2) + self.days.unsqueeze(1)
        return by_asset.view(-1).index_select(0, places.view(-1)).view(places.shape)


def _tile_places(tiles: Tensor) -> tuple[Tensor, Tensor]:
    """For each tile, its sample and its place within that sample."""
    owner = torch.repeat_interleave(tiles)
    return owner, torch.arange(len(owner), device=tiles.device) - (tiles.cumsum(0) - tiles)[owner]
