"""Two models from the Hugging Face hub, replayed at 20 shapes each and compared with PyTorch.

    python hub_models.py [minilm.rpr]

It needs torch, and transformers 5.27 or later. With a path it also saves the encoder there.
"""

import sys
from typing import Any

import torch
import transformers

import reprise.torch

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DECODER = "distilbert/distilgpt2"
WORDS = """A recording is made once and then replays at any size, from any thread, and also from a
file, so that a server needs no padding and no graph for each length of its requests.""".split()


def sentences(tokenizer: Any, count: int, longest: int) -> dict[str, Any]:
    texts = [" ".join(WORDS[i : i + max(longest - i, 1)]) for i in range(count)]
    return dict(tokenizer(texts, padding=True, return_tensors="pt"))


def encode() -> reprise.torch.Exported:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER).eval()
    compiled = torch.compile(model, backend="reprise", dynamic=True)

    example = sentences(tokenizer, 3, 9)
    axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=512)}
    exported = reprise.torch.export(model, (), example, dynamic_shapes=dict.fromkeys(example, axes))

    for step in range(20):
        batch = sentences(tokenizer, 1 + (step + 2) % 5, 9 + step)
        expected = model(**batch).last_hidden_state
        for way in (compiled, exported):
            torch.testing.assert_close(way(**batch).last_hidden_state, expected, atol=1e-4, rtol=0)
    return exported


def decode() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(DECODER)
    model = transformers.AutoModelForCausalLM.from_pretrained(DECODER).eval()
    compiled = torch.compile(model, backend="reprise", dynamic=True)

    text = new = tokenizer("The best thing about a replay is", return_tensors="pt").input_ids
    cache, reference = transformers.DynamicCache(), transformers.DynamicCache()
    for _ in range(20):
        logits = compiled(new, cache=cache).logits
        expected = model(new, cache=reference).logits
        torch.testing.assert_close(logits, expected, atol=1e-3, rtol=1e-4)
        new = logits[:, -1:].argmax(-1)
        text = torch.cat([text, new], 1)
    print(tokenizer.decode(text[0]))


def main() -> None:
    with torch.no_grad():
        encoder = encode()
        decode()
    if len(sys.argv) > 1:
        encoder.save(sys.argv[1])
    for graph in reprise.torch.report():
        print(f"{graph.name}: {graph.replays} replays, {graph.fallbacks} fallbacks", *graph.reasons)


if __name__ == "__main__":
    main()
