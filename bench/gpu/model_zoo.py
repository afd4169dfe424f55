"""An encoder like BERT and a decoder like GPT-2, with random weights."""

from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

Module: Any = nn.Module


class Dimensions(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    longest: int


BERT_BASE = Dimensions(12, 768, 12, 30522, 512)
DISTILGPT2 = Dimensions(6, 768, 12, 50257, 1024)
TINY = Dimensions(1, 32, 2, 50, 64)


class Layer(Module):  # type: ignore[misc]
    """The weights that both kinds have."""

    def __init__(self, size: Dimensions) -> None:
        super().__init__()
        self.heads, width = size.heads, size.width
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def split(self, x: Any) -> Any:
        """Queries, keys and values, each by batch, head and position."""
        return self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()

    def attend(self, queries: Any, keys: Any, values: Any, **masking: Any) -> Any:
        heads = functional.scaled_dot_product_attention(queries, keys, values, **masking)
        return self.mix(heads.transpose(1, 2).flatten(2))


class Transformer(Module):  # type: ignore[misc]
    def __init__(self, size: Dimensions) -> None:
        super().__init__()
        self.tokens = nn.Embedding(size.vocabulary, size.width)
        self.positions = nn.Embedding(size.longest, size.width)
        self.norm = nn.LayerNorm(size.width)
        self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))

    def embed(self, ids: Any, first: int = 0) -> Any:
        places = torch.arange(first, first + ids.shape[1], device=ids.device)
        return self.tokens(ids) + self.positions(places)


class Encoder(Transformer):
    def forward(self, ids: Any, length: Any = None) -> Any:
        """`length` is a tensor that says how many of the ids are no padding."""
        mask = None
        if length is not None:
            mask = (torch.arange(ids.shape[1], device=ids.device) < length).view(1, 1, 1, -1)
        x = self.norm(self.embed(ids))
        for layer in self.layers:
            x = layer.first_norm(x + layer.attend(*layer.split(x), attn_mask=mask))
            x = layer.second_norm(x + layer.feed_forward(x))
        return x


class Decoder(Transformer):
    def __init__(self, size: Dimensions) -> None:
        super().__init__(size)
        self.head = nn.Linear(size.width, size.vocabulary, bias=False)

    def forward(self, ids: Any, cache: list[Any]) -> tuple[Any, list[Any]]:
        """Takes a prompt with an empty cache, and then one token at a time.

        Returns the next token's logits and the longer cache.
        """
        x = self.embed(ids, cache[0].shape[2] if cache else 0)
        grown = []
        for index, layer in enumerate(self.layers):
            queries, keys, values = layer.split(layer.first_norm(x))
            if cache:
                keys = torch.cat([cache[2 * index], keys], 2)
                values = torch.cat([cache[2 * index + 1], values], 2)
            grown += [keys.contiguous(), values.contiguous()]
            x = x + layer.attend(queries, keys, values, is_causal=not cache)
            x = x + layer.feed_forward(layer.second_norm(x))
        return self.head(self.norm(x[:, -1])), grown
