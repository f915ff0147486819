"""One process of a data-parallel run: RANK RANKS FILE. It prints the digest of its weights."""

import sys

import torch
from torch import distributed, nn
from torch_digests import digest

import isobit.torch


def train():
    torch.manual_seed(0)
    body = nn.Sequential(nn.Linear(12, 33), nn.GELU(), nn.Dropout(0.2), nn.Linear(33, 3))
    model = nn.ModuleDict({"body": body, "rare": nn.Linear(3, 3), "idle": nn.Linear(3, 3)})
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)

    def loss(batch):
        scores = body(batch[0])
        scores = model["rare"](scores) if len(scores) == 3 else scores
        return nn.functional.cross_entropy(scores, batch[1], reduction="sum")

    losses = []
    for count in 27, 32, 7:  # 7, 8 and 2 micro-batches
        batches = list(
            zip(torch.randn(count, 12).split(4), torch.randint(3, (count,)).split(4), strict=True)
        )
        optimizer.zero_grad()
        losses.append(isobit.torch.accumulate_gradients(model.parameters(), loss, batches))
        assert model["idle"].weight.grad is None
        optimizer.step()
    return digest(*model.parameters(), *losses)


if __name__ == "__main__":
    rank, ranks, store = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    isobit.torch.repeatable(strict=True)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    print(train())
    distributed.destroy_process_group()
